{{ flatten(
    'stg_owners',
    key='household_id',
    lookups=[{'to': 'stg_bank__client', 'on': 'household_id', 'key': 'client_id', 'prefix': 'head_'}],
) }}
