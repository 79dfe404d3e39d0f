select
    write_off_id,
    store_id,
    product_id,
    counted_on,
    units as units_written_off,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('pos', 'write_offs') }}
