select
    customer_id,
    case
        when points < 500 then 'Under 500'
        when points < 2000 then '500 to 1999'
        else '2000 or more'
    end as points_band,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('pos', 'customers') }}
