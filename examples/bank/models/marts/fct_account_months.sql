{{ periodic_snapshot(
    'fct_transactions',
    by='account_id',
    period='month',
    occurred_at='posted_on',
    flows={'credits': 'credits', 'debits': 'debits', 'transactions': '1'},
    balances={'balance': 'credits - debits'},
    dimensions={'account_key': {'to': 'dim_account'}, 'holders_key': {'to': 'bridge_holders'}},
) }}
