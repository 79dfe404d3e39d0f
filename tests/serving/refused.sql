-- Queries that PostgreSQL refuses. One to a line.
select 1/0
select 1.0/0
select 1::float8/0
select 1 % 0
select sale / (units - units) from fct_sales
select 2147483647 + 1
select small * small * small from odd
select 1000::numeric(3, 1)
select '1.5'::int
select note::int from fct_sales
select 1 = true
select note = 1 from fct_sales
select 'x'::date
select date '2024-02-30'
select sqrt(-1)
select ln(0)
select 1e308::float8 * 10
select (select sale from fct_sales)
select city, count(*) from dim_customer
select units as u from fct_sales where u > 1
select "SALE" from fct_sales
select rowid from fct_sales
select * from fct_sales limit -1
select sum(is_gift) from fct_sales
from fct_sales
select * exclude (sale) from fct_sales
select city, count(*) from dim_customer group by all
