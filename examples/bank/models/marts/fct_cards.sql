{{ fact(
    'stg_cards',
    grain='card_id',
    occurred_at='issued_on',
    dimensions={'account_key': {'to': 'dim_account'}, 'client_key': {'to': 'dim_client'}},
    dates={'date_key': 'issued_on'},
) }}
