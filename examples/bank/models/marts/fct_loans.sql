{{ fact(
    'stg_bank__loan',
    grain='loan_id',
    occurred_at='granted_on',
    dimensions={'account_key': {'to': 'dim_account'}},
    dates={'date_key': 'granted_on'},
    measures=['principal'],
) }}
