{{ fact(
    'stg_journey__transactions',
    grain=['basket_id', 'product_id'],
    occurred_at='transaction_timestamp',
    dimensions={
        'product_key': {'to': 'dim_product', 'on': 'product_id'},
        'household_key': {'to': 'dim_household', 'on': 'household_id'},
    },
    dates={'date_key': 'transaction_timestamp'},
    measures=['quantity', 'sales_value', 'retail_disc', 'coupon_disc'],
) }}
