{{ header_lines(
    header='stg_pos__purchase_orders',
    lines='stg_pos__shipments',
    grain='shipment_id',
    on='purchase_order_id',
) }}
