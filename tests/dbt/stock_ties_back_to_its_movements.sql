-- For every product, store and day: opening stock plus receipts, less sales and write-offs, is closing stock.
-- The movements are taken from their own facts, not from the snapshot's columns.
with movements as (
    select
        product_id,
        store_id,
        received_date_key as date_key,
        units_shipped as units
    from {{ ref('fct_shipments') }}
    union all
    select
        product_id,
        store_id,
        date_key,
        -units_sold as units
    from {{ ref('fct_sales') }}
    union all
    select
        product_id,
        store_id,
        date_key,
        -units_written_off as units
    from {{ ref('fct_write_offs') }}
    union all
    select
        product_id,
        store_id,
        date_key,
        opening_units_on_hand - units_on_hand as units
    from {{ ref('fct_inventory') }}
)

select
    product_id,
    store_id,
    date_key,
    sum(units) as unexplained
from movements
where date_key <> -1
group by product_id, store_id, date_key
having sum(units) <> 0
