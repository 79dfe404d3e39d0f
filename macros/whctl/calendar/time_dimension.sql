{#- Out: a row for each minute of the day, keyed hhmm, and the unknown member. -#}
{% macro time_dimension() %}
{%- do config(materialized='table', meta={'whctl_star': {'kind': 'calendar', 'key': 'time_key'}}, post_hook=['{{ whctl_record_star() }}']) -%}
{%- set query %}
with minutes as (
    select
        cast(moment as time) as time,
        cast(hour(moment) as integer) as hour,
        cast(minute(moment) as integer) as minute
    from {{ adapter.dispatch('whctl_series')("'2000-01-01 00:00:00'", "'2000-01-01 23:59:00'", "interval '1' minute") }} as series (moment)
)

select
    hour * 100 + minute as time_key,
    time,
    hour,
    minute,
    case when hour < 6 then 'Night' when hour < 12 then 'Morning' when hour < 18 then 'Afternoon' else 'Evening' end as part_of_day
from minutes

union all

select -1, null, null, null, null
{%- endset %}
{{- whctl_generated(query) }}
{% endmacro %}

{#- A time or timestamp column as its key, on the project's clock. -#}
{% macro whctl_time_key(name, columns, of) %}
    {% set column = whctl_pick(name, columns, 'times')[0] %}
    {% set time = of ~ '.' ~ whctl_name(column) %}
    {% if columns[column].startswith('timestamp') %}
        {% set time = whctl_rezone('cast(' ~ time ~ ' as timestamp(6))', 'UTC', var('timezone', 'UTC')) %}
    {% elif columns[column].split('(')[0] != 'time' %}
        {% do whctl_fail(column ~ ' is ' ~ columns[column] ~ ', where a time or a timestamp is needed.') %}
    {% endif %}
    {{ return('coalesce(cast(hour(' ~ time ~ ') % 24 * 100 + minute(' ~ time ~ ') as integer), -1)') }}
{% endmacro %}
