{{ periodic_snapshot(
    'fct_transactions',
    by='account_id',
    period='month',
    occurred_at='posted_on',
    where='account_id in (select account_id from ' ~ ref('fct_cards') ~ ')',
    flows={'card_withdrawals': "case when operation = 'VYBER KARTOU' then debits end"},
    balances={'balance': 'credits - debits'},
    dimensions={'account_key': {'to': 'dim_account'}},
    core='fct_account_months',
) }}
