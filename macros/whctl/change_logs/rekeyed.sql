{#- In: a change log in which several values of `source_key` stand for one `key`, in turn or at once. Out: a log by that key.
    A member lives while any of its source keys does, and has the values of the one that changed last. -#}
{% macro rekeyed(staging, key, source_key) %}
    {% set star = {'kind': 'log', 'made_by': 'rekeyed', 'key': whctl_list(key), 'inputs': [{'model': staging, 'key': whctl_list(source_key)}]} %}
    {% do config(materialized='whctl_log', meta={'whctl_star': star}) %}
    {{ return(whctl_generated(whctl_rekeyed_query(star), star) if whctl_are_built([whctl_ref(staging)]) else 'select * from ' ~ whctl_ref(staging)) }}
{% endmacro %}

{% macro whctl_rekeyed_query(star, only=none) %}
{%- set input, node = whctl_ref(star.inputs[0].model), whctl_node(star.inputs[0].model).unique_id -%}
{%- set columns = whctl_log_columns(input) -%}
{%- set key, source_key = whctl_pick(star.key, columns, 'key'), whctl_pick(star.inputs[0].key, columns, 'source_key') -%}
{%- set states = whctl_states('changes', source_key, columns, columns | reject('in', source_key)) -%}
{%- if whctl_soft_deleting(node) -%}
    {%- set states = whctl_without_deleted_duplicates("select\n    *,\n    'upsert' as _op\nfrom " ~ whctl_brackets(states) ~ ' as states', key) -%}
{%- endif -%}
with changes as (
    {{ whctl_indent(whctl_changes(whctl_with_deleted_members(input, node, source_key), source_key, columns, only=whctl_ever_meets(input, source_key, only))) }}
),

states as (
    {{ whctl_indent('select *\nfrom ' ~ whctl_brackets(states) ~ ' as source' ~ whctl_where([only]) if only else states) }}
),

instants as (
    select {{ whctl_names(key) }}, _changed_at from states
    union
    select {{ whctl_names(key) }}, _until from states where _until is not null
),

ranked as (
    select
        {{ whctl_lines(whctl_each(columns, 'states'), 2) }},
        case when states._until <= instants._changed_at then 'delete' else 'upsert' end as _op,
        instants._changed_at,
        row_number() over (
            partition by {{ whctl_names(key, 'instants') }}, instants._changed_at
            order by coalesce(states._until > instants._changed_at, true) desc, states._changed_at desc, {{ whctl_each(source_key, 'states') | join(' desc, ') }} desc
        ) as _rank
    from instants
    inner join states on {{ whctl_same(key, 'states', 'instants') }} and states._changed_at <= instants._changed_at
)

select
    {{ whctl_lines(whctl_each(columns)) }},
    _op,
    _changed_at
from ranked
where _rank = 1
{% endmacro %}
