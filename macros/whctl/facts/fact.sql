{#- In: a change log. Out: the latest state of each live grain, with a key into each dimension and the calendar. -#}
{% macro fact(
    staging, grain, occurred_at=none, dimensions={}, dates={}, measures=[],
    where=none, keep_deleted=false, keep_superseded=false
) %}
{%- set star = {
    'kind': 'fact', 'staging': staging, 'grain': whctl_list(grain), 'occurred_at': occurred_at,
    'dimensions': dimensions, 'dates': dates, 'measures': whctl_list(measures),
    'where': where, 'keep_deleted': keep_deleted, 'keep_superseded': keep_superseded,
} -%}
{%- do config(materialized='whctl_fact', meta={'whctl_star': star}) -%}
{%- set inputs = [ref(staging)] + ([ref('dim_date')] if dates else []) -%}
{%- for name, role in dimensions.items() -%}
    {%- do whctl_require_keys(role, 'dimensions.' ~ name, required=['to', 'on'], optional=['at']) -%}
    {%- do inputs.append(ref(role.to)) -%}
{%- endfor -%}
{%- if not whctl_are_built(inputs) %}{{ return('select * from ' ~ inputs[0]) }}{% endif -%}

{%- set columns = whctl_log_columns(inputs[0]) -%}
{%- set grain = whctl_pick(grain, columns, 'grain') or whctl_fail('grain needs at least one column.') -%}
{%- set others = columns | reject('in', grain) | list -%}
{%- set roles = whctl_roles(star, columns) -%}
{%- set added = dimensions | list + dates | list + (['active_from', 'active_to', 'is_active'] if keep_superseded else []) -%}
{%- do whctl_require_distinct(columns | list + added, 'Rename the one in staging.') -%}
{%- for measure in whctl_pick(measures, columns, 'measures')
    if not modules.re.fullmatch('u?(tiny|small|big|huge)int|u?integer|decimal.*|double|float', columns[measure]) -%}
    {%- do whctl_fail('the measure ' ~ measure ~ ' is ' ~ columns[measure] ~ ', not a number.') -%}
{%- endfor -%}

{%- call whctl_generated() %}
with changes as (
    {{ whctl_fact_changes(inputs[0], grain, columns, star) }}
),

facts as (
    {%- if keep_superseded %}
    {{ whctl_states('changes', grain, columns, others) }}
    {%- else %}
    {{ whctl_latest('changes', grain) }} and _op = 'upsert'
    {%- endif %}
)

select
    {{ whctl_names(grain, 'facts') }}
    {%- for role in roles %},
    coalesce(role_{{ loop.index }}._key, -1) as {{ whctl_name(role.name) }}
    {%- endfor %}
    {%- for name, column in dates.items() %},
    {{ whctl_date_key(whctl_day(column, columns, 'facts')) }} as {{ whctl_name(name) }}
    {%- endfor %}
    {%- for column in whctl_each(others, 'facts') %},
    {{ column }}
    {%- endfor %}
    {%- if keep_superseded %},
    facts._changed_at as active_from,
    coalesce(facts._until, {{ whctl_end_of_time() }}) as active_to,
    facts._until is null as is_active
    {%- endif %}
from facts
{%- for role in roles %}
{{ whctl_join_member(role, 'role_' ~ loop.index) }}
{%- endfor %}
{%- endcall %}
{% endmacro %}

{#- With `keep_deleted` the source's deletes are ignored, but a row that fails `where` still leaves. -#}
{% macro whctl_fact_changes(input, grain, columns, star) %}
    {%- if not star.keep_deleted %}{{ return(whctl_changes(input, grain, columns, star.where)) }}{% endif -%}
    select
        {{ whctl_names(columns) }},
        case when (
            {{ star.where or 'true' }}
        ) then 'upsert' else 'delete' end as _op,
        _changed_at
    from ({{ whctl_changes(input, grain, columns) }}) as with_deletes
    where _op = 'upsert'
{%- endmacro %}
