{{ periodic_snapshot(
    'stg_stock_movements',
    by=['product_id', 'store_id'],
    period='day',
    occurred_at='moved_on',
    flows={'units_received': 'received', 'units_sold': 'sold', 'units_written_off': 'written_off'},
    balances={'units_on_hand': 'received - sold - written_off'},
    dimensions={
        'product_key': {'to': 'dim_product', 'on': 'product_id'},
        'store_key': {'to': 'dim_store', 'on': 'store_id'},
    },
) }}
