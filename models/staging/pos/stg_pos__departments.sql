select
    department_id,
    name as department,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('pos', 'departments') }}
