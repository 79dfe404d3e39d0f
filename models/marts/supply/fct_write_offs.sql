{{ fact(
    'stg_pos__write_offs',
    grain=['write_off_id'],
    occurred_at='counted_on',
    dimensions={
        'product_key': {'to': 'dim_product', 'on': 'product_id'},
        'store_key': {'to': 'dim_store', 'on': 'store_id'},
    },
    dates={'date_key': 'counted_on'},
    measures=['units_written_off'],
) }}
