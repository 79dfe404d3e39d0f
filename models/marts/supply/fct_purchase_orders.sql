{{ accumulating_snapshot(
    'stg_pos__purchase_orders',
    grain=['purchase_order_id'],
    milestones={
        'ordered': 'ordered_on',
        'shipped': {'from': 'fct_shipments', 'at': 'shipped_on', 'sums': {'units_shipped': 'units_shipped'}},
        'received': {
            'from': 'fct_shipments', 'at': 'received_on', 'take': 'last', 'sums': {'units_received': 'units_shipped'},
        },
    },
    dimensions={
        'product_key': {'to': 'dim_product', 'on': 'product_id'},
        'store_key': {'to': 'dim_store', 'on': 'store_id'},
        'supplier_key': {'to': 'dim_supplier', 'on': 'supplier_id'},
    },
    measures=['units_ordered', 'purchase_value'],
) }}
