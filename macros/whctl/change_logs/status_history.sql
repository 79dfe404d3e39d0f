{#- In: the change log of a table that keeps its own history, as dated rows. Out: a log of each member's states, dated
    by `effective_at`. Only what the rows say now counts, so editing or deleting one rewrites the past.
    `row_key` identifies a row, by default the member's key and the date. `ends_at` is the first moment it no longer holds. -#}
{% macro status_history(staging, key, effective_at, ends_at=none, row_key=none) %}
{%- set inputs = [{'model': staging, 'key': whctl_list(row_key or whctl_list(key) + [effective_at])}] -%}
{%- do config(materialized='whctl_log', meta={'whctl_star': {'kind': 'log', 'key': whctl_list(key), 'inputs': inputs, 'effective_at': effective_at}}) -%}
{%- set input = whctl_ref(staging) -%}
{%- if not whctl_are_built([input]) %}{{ return('select * from ' ~ input) }}{% endif -%}
{%- set columns = whctl_log_columns(input) -%}
{%- set key = whctl_pick(key, columns, 'key') -%}
{%- set row_key = whctl_pick(inputs[0].key, columns, 'row_key') -%}
{%- set dating = row_key + whctl_pick([effective_at] + whctl_list(ends_at), columns, 'a date argument') + ['_row_id'] -%}
{%- set kept = key + columns | reject('in', key + dating) | list -%}

{%- call whctl_generated() %}
with members_rows as (
    select {{ whctl_names(row_key) }} from {{ input }} as source where {{ whctl_all_keys() }}
),

changes as (
    {{ whctl_changes(input, row_key, columns, only=whctl_is_changed(row_key, 'members_rows', 'source')) }}
),

live as (
    select
        *,
        coalesce({{ whctl_instant(effective_at, columns, 'source', 'start') }}, {{ whctl_earliest() }}) as _starts,
        {{ whctl_instant(ends_at, columns, 'source', 'start') if ends_at else 'cast(null as timestamp(6))' }} as _ends
    from ({{ whctl_states('changes', row_key, columns, columns | reject('in', row_key)) }}) as source
    where _until is null and {{ whctl_all_keys() }}
),

-- Of two rows with one effective date, the one that changed last holds.
ranked as (
    select
        *,
        row_number() over (
            partition by {{ whctl_names(key) }}, _starts
            order by _changed_at desc, {{ whctl_each(row_key) | join(' desc, ') }} desc
        ) as _rank
    from live
    where _ends is null or _ends > _starts
),

periods as (
    select *, lead(_starts) over (partition by {{ whctl_names(key) }} order by _starts) as _next from ranked where _rank = 1
)

select {{ whctl_names(kept) }}, 'upsert' as _op, _starts as _changed_at from periods
union all
select {{ whctl_names(kept) }}, 'delete', _ends from periods where _ends < coalesce(_next, {{ whctl_end_of_time() }})
{%- endcall %}
{% endmacro %}
