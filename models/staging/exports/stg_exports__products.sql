select
    product_id,
    name as product_name,
    brand,
    category_id,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('exports', 'products') }}
