select
    receipt_id,
    line_number,
    product_id,
    quantity,
    unit_price,
    quantity * unit_price as amount,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('pos', 'receipt_lines') }}
