-- Ordinary rows, read from facts, so plain SQL is enough. Returned goods are not put back on the shelf.
select
    product_id,
    store_id,
    received_on as moved_on,
    units_shipped as received,
    0 as sold,
    0 as written_off
from {{ ref('fct_shipments') }}
where received_on is not null

union all

select
    sales.product_id,
    sales.store_id,
    calendar.date as moved_on,
    0 as received,
    sales.units_sold as sold,
    0 as written_off
from {{ ref('fct_sales') }} as sales
inner join {{ ref('dim_date') }} as calendar on sales.date_key = calendar.date_key
where sales.sold_at is not null

union all

select
    product_id,
    store_id,
    counted_on as moved_on,
    0 as received,
    0 as sold,
    units_written_off as written_off
from {{ ref('fct_write_offs') }}
