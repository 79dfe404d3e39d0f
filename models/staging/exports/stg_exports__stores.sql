select
    store_id,
    store_name,
    format as store_format,
    territory_id,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('exports', 'stores') }}
