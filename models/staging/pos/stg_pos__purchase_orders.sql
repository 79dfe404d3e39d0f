select
    purchase_order_id,
    supplier_id,
    store_id,
    product_id,
    ordered_on,
    units as units_ordered,
    units * unit_cost as purchase_value,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('pos', 'purchase_orders') }}
