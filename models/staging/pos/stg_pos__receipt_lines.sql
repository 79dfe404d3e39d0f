select
    receipt_id,
    line_number,
    product_id,
    quantity as units_sold,
    quantity * unit_price as revenue,
    quantity * unit_cost as cost,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('pos', 'receipt_lines') }}
