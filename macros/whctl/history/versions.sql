{#- In: a change log, and the type of history of each column. Out: its versions, as yet without surrogate keys.
    With `changed`, a table of keys, it has only theirs. -#}
{% macro whctl_versions(input, history, changed=none) %}
{%- set key = history.key + history.generation -%}
with changes as (
    {{ whctl_indent(whctl_member_changes(input, history, changed)) }}
),

versions as (
    {{ whctl_indent(whctl_states('changes', key, key + history.type_2 + history.carried, history.type_2)) }}
),

latest as (
    {{ whctl_indent(whctl_latest('changes', key, "_op = 'upsert'")) }}
)

{%- if history.type_0 %},

first_values as (
    select
        {{ whctl_names(key) }}
        {%- for column in whctl_each(history.type_0) %},
        min_by({{ column }}, _changed_at) filter (where {{ column }} is not null) as {{ column }}
        {%- endfor %}
    from changes
    where _op = 'upsert'
    group by {{ whctl_names(key) }}
)
{%- endif %}

{%- for name in history.type_3 %}{% set column = whctl_name(name) %},

{{ whctl_cte_name(name, 'steps') }} as (
    select
        {{ whctl_names(key) }},
        _changed_at,
        lag({{ column }}) over by_time as _previous,
        row_number() over by_time > 1 and {{ column }} is distinct from lag({{ column }}) over by_time as _differs
    from changes
    where _op = 'upsert'
    window by_time as (partition by {{ whctl_names(key) }} order by _changed_at)
),

{{ whctl_cte_name(name, 'last_step') }} as (
    {{ whctl_indent(whctl_latest(whctl_cte_name(name, 'steps'), key, '_differs')) }}
)
{%- endfor %}

select
    {%- for column in history.columns + history.generation %}
    {{ 'first_values' if column in history.type_0 else 'versions' if column in history.type_2 + history.carried else 'latest' }}.{{ whctl_name(column) }},
    {%- if column in history.type_3 %}
    {%- set step = whctl_cte_name(column, 'last_step') %}
    {{ step }}._previous as {{ whctl_name('previous_' ~ column) }},
    {{ step }}._changed_at as {{ whctl_name(column ~ '_changed_at') }},
    {%- endif %}
    {%- endfor %}
    versions._changed_at as dbt_updated_at,
    versions._changed_at as dbt_valid_from,
    versions._until as dbt_valid_to
from versions
inner join latest on {{ whctl_same(key, 'latest', 'versions') }}
{%- if history.type_0 %}
inner join first_values on {{ whctl_same(key, 'first_values', 'versions') }}
{%- endif %}
{%- for name in history.type_3 %}
left join {{ whctl_cte_name(name, 'last_step') }} on {{ whctl_same(key, whctl_cte_name(name, 'last_step'), 'versions') }}
{%- endfor %}
{% endmacro %}

{#- With `reused_keys`, a key that returns after a delete is a new member, and `generation` counts them from 1. -#}
{% macro whctl_member_changes(input, history, changed) -%}
    {%- set changes = whctl_changes(input, history.key, history.columns, history.where, whctl_is_changed(history.key, changed)) -%}
    {%- if not history.generation %}{{ return(changes) }}{% endif -%}
    {%- set by_time = 'over (partition by ' ~ whctl_names(history.key) ~ ' order by _changed_at)' -%}
    select *, cast(count(case when _is_birth then 1 end) {{ by_time }} as integer) as generation
    from (select *, _op = 'upsert' and lag(_op) {{ by_time }} is distinct from 'upsert' as _is_birth from ({{ changes }}) as changes) as marked
{%- endmacro %}
