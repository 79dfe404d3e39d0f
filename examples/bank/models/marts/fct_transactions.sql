{{ fact(
    'stg_bank__trans',
    grain='trans_id',
    occurred_at='posted_on',
    dimensions={
        'account_key': {'to': 'dim_account'},
        'holders_key': {'to': 'bridge_holders'},
        'transaction_type_key': {'to': 'dim_transaction_type'},
    },
    dates={'date_key': 'posted_on'},
    measures=['credits', 'debits'],
) }}
