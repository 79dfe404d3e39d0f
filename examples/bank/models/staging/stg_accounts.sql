{{ flatten(
    'stg_bank__account',
    key='account_id',
    lookups=[{'to': 'stg_bank__district', 'on': 'district_id'}, {'to': 'stg_owners', 'on': 'account_id'}],
) }}
