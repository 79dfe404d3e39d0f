{#- Out: a row for each day of the years that the facts reach, and the unknown member.
    It is a view over the years that each fact commits with its rows, so it can never lag behind them. -#}
{% macro date_dimension() %}
{%- do config(materialized='view', meta={'whctl_star': {'kind': 'calendar', 'key': 'date_key'}}) -%}
with days as (
    {{ adapter.dispatch('whctl_days')() }}
)

select
    {{ whctl_date_key('day') }} as date_key,
    day as date,
    cast(year(day) as integer) as year,
    cast(quarter(day) as integer) as quarter,
    cast(month(day) as integer) as month,
    strftime(day, '%Y-%m') as year_month,
    monthname(day) as month_name,
    cast(day(day) as integer) as day_of_month,
    cast(isodow(day) as integer) as day_of_week,
    dayname(day) as day_name,
    isodow(day) > 5 as is_weekend
from days
{% endmacro %}

{#- Years between the facts' are filled in, but not out to a dummy date such as 9999-12-31. The null is the unknown member. -#}
{% macro duckdb__whctl_days() -%}
    select cast(unnest(generate_series(make_date(year, 1, 1), make_date(year, 12, 31), interval 1 day)) as date) as day
    from (
        select year from _whctl.fact_years
        union
        select unnest(generate_series(min(year), max(year))) from _whctl.fact_years where year between 1900 and 2100
    )
    union all
    select null
{%- endmacro %}

{% macro whctl_cover_dates(date_keys) %}
    {% set query %}
        delete from _whctl.fact_years where node = {{ whctl_text(model.unique_id) }};
        {% for key in whctl_each(date_keys) %}
        insert into _whctl.fact_years
        select distinct {{ whctl_text(model.unique_id) }}, cast(floor({{ key }} / 10000) as integer)
        from (select distinct {{ key }} from {{ this }} where {{ key }} <> -1) as date_keys;
        {% endfor %}
    {% endset %}
    {% do whctl_run(query) %}
{% endmacro %}
