{#- In: a dimension, and a level: one of its columns, or several. Out: a row for each value of the level, with the levels
    above it in the dimension's hierarchies, and a key of its own. Of dim_date, the level is one of its periods. -#}
{% macro derived_dimension(dimension, level, key=none) %}
{%- set level = whctl_list(level) -%}
{%- set star = {'kind': 'derived', 'models': [dimension], 'level': level, 'key': key or level | join('_') ~ '_key'} -%}
{%- if dimension != 'dim_date' %}{{ return(whctl_combinations(star)) }}{% endif -%}
{%- set period = whctl_periods().get(level[0]) if level | length == 1 else none -%}
{%- if not period %}{% do whctl_fail('a level of dim_date is one of ' ~ whctl_periods() | join(', ') ~ '.') %}{% endif -%}
{%- do config(materialized='view', meta={'whctl_star': star}, post_hook=['{{ whctl_record_star() }}']) -%}
{#- A view, like the calendar, so that it grows with it. With no database in the name, it works whatever the file is called. -#}
select distinct
    cast(coalesce({{ period.key }}, -1) as integer) as {{ whctl_name(star.key) }},
    {{ whctl_lines(period.columns) }}
from {{ whctl_ref('dim_date').include(database=false) }}
{% endmacro %}

{#- The columns of a dimension that is made of combinations. -#}
{% macro whctl_combined_columns(star) %}
    {% if star.kind != 'derived' %}{{ return(star.columns) }}{% endif %}
    {% if star.models == ['dim_date'] %}{{ return(whctl_periods()[star.level[0]].columns) }}{% endif %}
    {% set base = whctl_node(star.models[0]) %}
    {% set all_columns = whctl_columns(whctl_relation(base)) %}
    {% set chosen = whctl_pick(star.level, all_columns, 'level') %}
    {% set columns = [] + chosen %}
    {% for levels in whctl_star(base).get('hierarchies', {}).values() %}
        {% set search = namespace(is_reached=false) %}
        {% for level in levels %}
            {% set own = whctl_pick(level, all_columns, 'a hierarchy') %}
            {% set search.is_reached = search.is_reached or own | select('in', chosen) | list | length > 0 %}
            {% if search.is_reached %}{% do columns.extend(own | reject('in', columns) | list) %}{% endif %}
        {% endfor %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}
