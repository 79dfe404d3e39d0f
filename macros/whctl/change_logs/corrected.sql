{#- In: a change log, and a seed of mistakes. Out: the log as if those mistakes had never been made.
    The seed has the key's columns, `column_name`, `wrong_value`, `right_value`, and may have `changed_from` and
    `changed_before` to confine a correction to the changes of a period. -#}
{% macro corrected(staging, corrections, key) %}
{%- set input, seed = whctl_ref(staging), whctl_ref(corrections) -%}
{%- if not whctl_are_built([input, seed]) %}{{ return('select * from ' ~ input) }}{% endif -%}
{%- set columns, seed_columns = whctl_log_columns(input), whctl_columns(seed) -%}
{%- set key = whctl_pick(key, columns, 'key') -%}
{%- for column in whctl_pick(key + ['column_name', 'wrong_value', 'right_value'], seed_columns, corrections)
    if column in ['wrong_value', 'right_value'] or columns.get(column) == 'varchar' -%}
    {%- do whctl_require_text(corrections, seed_columns, [column]) -%}
{%- endfor -%}
{%- set is_same_key = [] -%}
{%- for column in key -%}
    {%- set is_text = columns[column] == 'varchar' -%}
    {%- if not is_text and whctl_has_rows(seed) %}{% do whctl_require_alike([column], columns, [column], seed_columns, corrections) %}{% endif -%}
    {%- set listed = 'fix.' ~ whctl_name(column) -%}
    {%- do is_same_key.append(('cast(' ~ listed ~ ' as varchar)' if is_text else listed) ~ ' = changes.' ~ whctl_name(column)) -%}
{%- endfor -%}
{%- set named = whctl_run('select distinct cast(column_name as varchar) from ' ~ seed) | map('first') | list -%}
{%- set fixed = whctl_pick(named, columns | reject('in', key) | list, corrections) -%}
{%- for column in fixed if columns[column] != 'varchar' -%}
    {%- set typed = 'try_cast(value as ' ~ columns[column] ~ ')' -%}
    {%- set misfits -%}
        select value from (
            select column_name, cast(wrong_value as varchar) as value from {{ seed }}
            union all
            select column_name, cast(right_value as varchar) from {{ seed }}
        ) as listed
        where lower(column_name) = {{ whctl_text(column | lower) }} and value is not null
            and ({{ typed }} is null {% if whctl_is_exact_number(columns[column]) %} or {{ typed }} <> try_cast(value as double) {% endif %})
    {%- endset -%}
    {%- for (value,) in whctl_run(misfits) -%}
        {%- do whctl_fail(corrections ~ ' has ' ~ value ~ ' for ' ~ column ~ ', which does not fit ' ~ columns[column] ~ '.') -%}
    {%- endfor -%}
{%- endfor %}
select
    {%- for column, type in columns.items() %}
    {%- if column in fixed %}
    {%- set fixes %}
        from {{ seed }} as fix
        where {{ is_same_key | join(' and ') }}
            and lower(fix.column_name) = {{ whctl_text(column | lower) }}
            and try_cast(cast(fix.wrong_value as varchar) as {{ type }}) is not distinct from changes.{{ whctl_name(column) }}
            {%- for bound, operator in [('changed_from', '>='), ('changed_before', '<')] if bound in seed_columns %}
            and (fix.{{ bound }} is null or changes._changed_at {{ operator }} {{ whctl_rezone(
                'cast(cast(fix.' ~ bound ~ ' as varchar) as timestamp(6))', var('timezone', 'UTC'), 'UTC') }})
            {%- endfor %}
    {%- endset %}
    case when exists (select 1 {{ fixes }})
        then cast((select min(cast(fix.right_value as varchar)) {{ fixes }}) as {{ type }})
        else changes.{{ whctl_name(column) }}
    end as {{ whctl_name(column) }},
    {%- else %}
    changes.{{ whctl_name(column) }},
    {%- endif %}
    {%- endfor %}
    changes._op,
    changes._changed_at,
    changes._batch_id,
    changes._seq
from {{ input }} as changes
{% endmacro %}
