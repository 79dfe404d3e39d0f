-- A birth number is yymmdd, with 50 added to a woman's month.
select
    client_id,
    district_id,
    case when cast(birth_number[3:4] as integer) > 50 then 'F' else 'M' end as sex,
    1900 + cast(birth_number[1:2] as integer) as birth_year,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('bank', 'client') }}
