select
    supplier_id,
    name as supplier,
    terms_days,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('pos', 'suppliers') }}
