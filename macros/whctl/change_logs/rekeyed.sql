{#- In: a change log in which several values of `source_key` stand for one `key`, in turn or at once. Out: a log by that key.
    A member lives while any of its source keys does, and has the values of the one that changed last. -#}
{% macro rekeyed(staging, key, source_key) %}
{%- set inputs = [{'model': staging, 'key': whctl_list(source_key)}] -%}
{%- do config(materialized='whctl_log', meta={'whctl_star': {'kind': 'log', 'key': whctl_list(key), 'inputs': inputs}}) -%}
{%- set input = whctl_ref(staging) -%}
{%- if not whctl_are_built([input]) %}{{ return('select * from ' ~ input) }}{% endif -%}
{%- set columns, node = whctl_log_columns(input), whctl_node(staging).unique_id -%}
{%- set key, source_key = whctl_pick(key, columns, 'key'), whctl_pick(source_key, columns, 'source_key') -%}

{%- call whctl_generated() %}
with source_keys as (
    select {{ whctl_names(source_key) }} from {{ input }} as source where {{ whctl_all_keys() }}
),

changes as (
    {{ whctl_changes(whctl_with_deleted_members(input, node, source_key), source_key, columns, only=whctl_is_changed(source_key, 'source_keys', 'source')) }}
),

states as (
    {%- set states = whctl_states('changes', source_key, columns, columns | reject('in', source_key)) %}
    select * from ({{ whctl_without_deleted_duplicates("select *, 'upsert' as _op from (" ~ states ~ ') as states', key) if whctl_soft_deleting(node) else states }}) as source
    where {{ whctl_all_keys() }}
),

instants as (
    select {{ whctl_names(key) }}, _changed_at from states
    union
    select {{ whctl_names(key) }}, _until from states where _until is not null
),

ranked as (
    select
        {{ whctl_names(columns, 'states') }},
        case when states._until <= instants._changed_at then 'delete' else 'upsert' end as _op,
        instants._changed_at,
        row_number() over (
            partition by {{ whctl_names(key, 'instants') }}, instants._changed_at
            order by coalesce(states._until > instants._changed_at, true) desc, states._changed_at desc, {{ whctl_each(source_key, 'states') | join(' desc, ') }} desc
        ) as _rank
    from instants
    inner join states on {{ whctl_same(key, 'states', 'instants') }} and states._changed_at <= instants._changed_at
)

select {{ whctl_names(columns) }}, _op, _changed_at from ranked where _rank = 1
{%- endcall %}
{% endmacro %}
