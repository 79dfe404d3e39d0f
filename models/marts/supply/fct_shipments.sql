{{ fact(
    'stg_shipments',
    grain=['shipment_id'],
    occurred_at='shipped_on',
    dimensions={
        'product_key': {'to': 'dim_product', 'on': 'product_id'},
        'store_key': {'to': 'dim_store', 'on': 'store_id'},
        'supplier_key': {'to': 'dim_supplier', 'on': 'supplier_id'},
    },
    dates={'shipped_date_key': 'shipped_on', 'received_date_key': 'received_on'},
    measures=['units_shipped'],
) }}
