{#- In: the change log of a table that keeps its own history, as dated rows. Out: a log of each member's states, dated
    by `effective_at`. Only what the rows say now counts, so editing or deleting one rewrites the past.
    `row_key` identifies a row, by default the member's key and the date. `ends_at` is the first moment it no longer holds,
    or `last_day` the last day on which it does. Of the rows that hold at an instant, the one that started last counts. -#}
{% macro status_history(staging, key, effective_at, ends_at=none, row_key=none, last_day=none) %}
    {% if ends_at and last_day %}{% do whctl_fail('give `ends_at` or `last_day`, not both.') %}{% endif %}
    {% set star = {
        'kind': 'log', 'made_by': 'status_history', 'key': whctl_list(key), 'effective_at': effective_at, 'ends_at': ends_at,
        'last_day': last_day, 'inputs': [{'model': staging, 'key': whctl_list(row_key or whctl_list(key) + [effective_at])}],
    } %}
    {% do config(materialized='whctl_log', meta={'whctl_star': star}) %}
    {{ return(whctl_generated(whctl_status_query(star), star) if whctl_are_built([whctl_ref(staging)]) else 'select * from ' ~ whctl_ref(staging)) }}
{% endmacro %}

{% macro whctl_status_query(star, only=none) %}
{%- set input = whctl_ref(star.inputs[0].model) -%}
{%- set columns = whctl_log_columns(input) -%}
{%- set key, row_key = whctl_pick(star.key, columns, 'key'), whctl_pick(star.inputs[0].key, columns, 'row_key') -%}
{%- set dating = row_key + whctl_pick([star.effective_at] + whctl_list(star.ends_at or star.last_day), columns, 'a date argument') + ['_row_id'] -%}
{%- set kept = key + columns | reject('in', key + dating) | list -%}
{%- set next_day = star.last_day and '(cast(' ~ whctl_day(star.last_day, columns, 'source') ~ " as timestamp(6)) + interval '1' day)" -%}
{%- set ends = whctl_rezone(next_day, var('timezone', 'UTC'), 'UTC') if next_day
    else whctl_instant(star.ends_at, columns, 'source', 'start') if star.ends_at else 'cast(null as timestamp(6))' -%}
with changes as (
    {{ whctl_indent(whctl_changes(input, row_key, columns, only=whctl_ever_meets(input, row_key, only))) }}
),

live as (
    select
        *,
        coalesce({{ whctl_indent(whctl_instant(star.effective_at, columns, 'source', 'start'), 2) }}, {{ whctl_earliest() }}) as _starts,
        {{ whctl_indent(ends, 2) }} as _ends
    from {{ whctl_brackets(whctl_states('changes', row_key, columns, columns | reject('in', row_key)), 1) }} as source
    {{- whctl_where(['_until is null', only], 1) }}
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
    select *
    from ranked
    where _rank = 1
),

ends as (
    select {{ whctl_names(key) }}, _ends as _instant from periods where _ends < {{ whctl_end_of_time() }}
    except
    select {{ whctl_names(key) }}, _starts from periods
),

-- When a row ends, an earlier one that it overlapped may hold again.
after_ends as (
    select
        periods.*,
        ends._instant,
        row_number() over (
            partition by {{ whctl_names(key, 'ends') }}, ends._instant
            order by coalesce(periods._ends > ends._instant, true) desc, periods._starts desc
        ) as _choice
    from ends
    inner join periods on {{ whctl_same(key, 'periods', 'ends') }} and periods._starts < ends._instant
)

select
    {{ whctl_lines(whctl_each(kept)) }},
    'upsert' as _op,
    _starts as _changed_at
from periods

union all

select
    {{ whctl_lines(whctl_each(kept)) }},
    case when _ends <= _instant then 'delete' else 'upsert' end as _op,
    _instant as _changed_at
from after_ends
where _choice = 1
{% endmacro %}
