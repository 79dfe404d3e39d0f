select
    shipment_id,
    purchase_order_id,
    shipped_on,
    received_on,
    units as units_shipped,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('pos', 'shipments') }}
