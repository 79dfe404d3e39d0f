select
    receipt_id,
    store_id,
    customer_id,
    sold_at,
    status,
    tender,
    is_self_checkout,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('pos', 'receipts') }}
