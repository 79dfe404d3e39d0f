select
    category_id,
    name as category,
    department_id,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('pos', 'categories') }}
