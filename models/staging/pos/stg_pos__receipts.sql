select
    receipt_id,
    store_id,
    customer_id,
    sold_at,
    status,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('pos', 'receipts') }}
