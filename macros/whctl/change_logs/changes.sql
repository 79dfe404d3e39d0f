{#- In: a change log. Out: its changes, one per key and instant, where a row that fails `where` counts as deleted.
    Of several changes at one instant only the last ever took effect, so the others are left out. -#}
{% macro whctl_changes(relation, key, columns, where=none, only=none) -%}
select
    {{ whctl_lines(whctl_each(columns)) }},
    _op,
    _changed_at
from (
    select
        {{ whctl_lines(whctl_each(columns), 2) }},
        {{ "case when _op = 'upsert' and " ~ whctl_brackets(where, 2) ~ " then 'upsert' else 'delete' end as _op" if where else '_op' }},
        _changed_at,
        row_number() over (partition by {{ whctl_names(key) }}, _changed_at order by _seq desc, _batch_id desc) as _nth
    from {{ whctl_indent(relation) }} as source
    {{- whctl_where([only], 1) }}
) as numbered
where _nth = 1 and _changed_at < {{ whctl_end_of_time() }}
{%- endmacro %}

{#- In: `changes`. Out: its upserts, each with `_until`, after merging neighbours that agree in `compared`. -#}
{% macro whctl_states(changes, key, columns, compared) -%}
select
    {{ whctl_lines(whctl_each(columns)) }},
    _changed_at,
    _until
from (
    select
        *,
        lead(_changed_at) over (partition by {{ whctl_names(key) }} order by _changed_at) as _until
    from (
        select
            *,
            (
                _op is distinct from lag(_op) over by_time
                {%- for column in whctl_each(compared) %}
                or {{ column }} is distinct from lag({{ column }}) over by_time
                {%- endfor %}
            ) as _differs
        from {{ changes }}
        window by_time as (partition by {{ whctl_names(key) }} order by _changed_at)
    ) as marked
    where _differs
) as bounded
where _op = 'upsert'
{%- endmacro %}

{#- In: rows with `_changed_at`. Out: each key's last one. -#}
{% macro whctl_latest(changes, key, where=none) -%}
select *
from (
    select
        *,
        row_number() over (partition by {{ whctl_names(key) }} order by _changed_at desc) as _age
    from {{ whctl_indent(changes) }}
    {{- whctl_where([where], 1) }}
) as aged
where _age = 1
{%- endmacro %}
