-- Queries on which DuckDB and PostgreSQL differ, or might. One to a line.
select 7/2, -7/2, 7 % -2, 7/2.0, 1.0/3, 2.0/3*3, 100000/3.0, 0.00001/7, 1/3::float8, 2^10, -2^2, 2*-3, 1e3, .5, 5.
select 1.23456::numeric, 2.5::int, 3.5::int, -2.5::int, 2.5::float8::int, round(2.5), round(2.5::float8), round(-1234.5, -2), trunc(1.99, 1)
select 0.1::float8 + 0.2, 1e15::float8, 1e14::float8, 0.00001::float8, 1.5::real, 1234567::real, '-infinity'::float8
select avg(x), sum(x), sum(x::bigint), avg(x::float8), count(x) from (values (1), (2), (2), (null)) t (x)
select x from (values (1), (null), (2)) t (x) order by x desc
select x from (values ('b'), ('A'), ('é'), ('Z'), (null)) t (x) order by 1
select greatest(1, null), least(null, 2), concat('a', null, 1, true), 'a' || null, 'a' || 1, concat_ws('-', 'a', null, 'b')
select substring('hello', 0, 3), substring('hello', -1, 3), substr('hello', 2), left('hello', -2), right('hello', -2), split_part('a,b', ',', -1)
select trim('  a '), trim(both 'x' from 'xax'), position('l' in 'hello'), lpad('abc', 2), rpad('a', 3, 'xy'), upper('ß'), length('é'), md5('a')
select 'a_c' like 'a\_c', 'abc' like 'a\_c', 'A' ilike 'a', 'abc' ~ '^a.c$', 'abc' !~ 'b', 'ABC' ~* 'b', 'a' not like 'b'
select E'a\nb', 'it''s', $$x'y$$, 'a\b', E'\\', 'a' as "B", 1 as Up
select date '2024-01-31' + interval '1 month', date '2024-03-01' - 1, date '2024-03-01' - date '2023-03-01', timestamp '2024-01-03 04:00' - '2024-01-01 05:00'
select date_trunc('month', date '2024-02-29'), date_trunc('week', timestamp '2024-02-29 10:00'), extract(epoch from timestamp '2024-01-01 00:00:01.5')
select extract(second from moment), extract(epoch from span), extract(dow from day), instant at time zone 'Asia/Tokyo', instant::date from odd order by id
select to_char(timestamp '2024-02-09 13:04:05', 'Month FMDD, YYYY HH12:MI AM "Q"Q'), to_date('2024-02-09', 'YYYY-MM-DD'), make_date(2024, 2, 9)
select interval '1 year 2 months', interval '-1 day 02:00:00', interval '0 days', 3 * interval '1 day', interval '1' day
select 1 in (1, null), 2 in (1, null), 2 not in (1, null), 1 = any(array[1, 2]), 1 <> all('{2,3}'), null is distinct from 1, not null is null
select 1 between 0 and 2, true and null, true or null, 1 = 1 is true, 1 + 1 is null, 'a' || 'b' = 'ab'
select case 1 when 1 then 'a' end, nullif(1, 1), coalesce(null, 1, 2.5), '1'::int + 1, '  t '::bool, 12.5::text, true::text, 'abc'::varchar(2)
select id, flag, tiny, small, big, huge, single, dbl, exact, "Odd ""name", day, clock, moment, instant, span, guid, bytes, list from odd order by id
select region, city, count(*), grouping(region, city) from dim_customer group by rollup (region, city) order by 4, 1, 2
select distinct on (city) city, customer_id from dim_customer order by city, customer_id desc
select 1 as n union select 2.5 union all select null order by 1
select city from dim_customer except select 'Oslo' order by 1
select string_agg(city, ',' order by customer_id), count(distinct region) from dim_customer
select sale, sum(units) over (order by sale rows between 2 preceding and current row), ntile(4) over w from fct_sales window w as (order by sale) order by 1 limit 9
select (select max(units) from fct_sales f where f.customer_key = c.customer_key), exists (select 1 where false) from dim_customer c order by customer_key
select main.fct_sales.units from main.fct_sales join main.dim_customer using (customer_key) order by sale fetch first 3 rows only
select * from generate_series(1, 5, 2) as n
select g::date from generate_series(date '2024-01-31', date '2024-04-30', interval '1 month') as g
select sale as units from fct_sales where units = 9 order by units limit 5
select count(*) from fct_sales where false
select int '7'::numeric / 2, timestamptz '2026-03-08 02:00+00'::date, date '2026-03-08'::timestamptz, interval '1 day'::interval, '7'::int::text
select date_trunc('hour', t), date_trunc('day', t) from (values (timestamptz '2026-11-01 05:30Z'), ('2026-11-01 06:30Z'), ('2026-03-08 07:30Z')) v (t) order by t
select timestamptz '2026-03-09 12:00' - interval '1 day 12 hours', timestamptz '2026-03-07 12:00' + interval '1 day -12 hours', instant - span, instant::time from odd order by id
select r in (0.1, 3.3), r not in (0.1, 3), r in (0.1), r = any(array[0.1, 3.3]) from (values (0.1::real)) v (r)
select string_agg(city, null order by customer_id), count(distinct (city, region)) from dim_customer
select date '2026-01-30' + (-29 || ' day')::interval, to_date(20260130::text, 'YYYYMMDD'), date '2026-01-30' + time '01:02', '2026-01-30'::timestamp(6)
select c, c = 'A', count(*) over (partition by c) from collated order by c
