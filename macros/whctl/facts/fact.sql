{#- In: a change log. Out: the latest state of each live grain, with a key into each dimension and the calendar. -#}
{% macro fact(
    staging, grain, occurred_at=none, dimensions={}, dates={}, measures=[],
    where=none, keep_deleted=false, keep_superseded=false, times={}, core=none
) %}
{%- set star = {
    'type': 'transaction', 'staging': staging, 'grain': whctl_list(grain), 'occurred_at': occurred_at,
    'dimensions': dimensions, 'dates': dates, 'times': times, 'measures': whctl_measures(measures), 'core': core,
    'where': where, 'keep_deleted': keep_deleted, 'keep_superseded': keep_superseded,
} -%}
{%- if not whctl_declare_fact(star, [staging]) %}{{ return('select * from ' ~ ref(staging)) }}{% endif -%}
{%- set columns = whctl_log_columns(ref(staging)) -%}

{%- call whctl_generated() %}
with changes as (
    {{ whctl_fact_changes(ref(staging), columns, star) }}
),

facts as (
    {{ whctl_fact_states(columns, star) }}
)

{{ whctl_keyed_facts(star, columns) }}
{%- endcall %}
{% endmacro %}

{#- With `keep_deleted` the source's deletes are ignored, but a row that fails `where` still leaves. -#}
{% macro whctl_fact_changes(input, columns, star) %}
    {%- set grain = whctl_pick(star.grain, columns, 'grain') or whctl_fail('grain needs at least one column.') -%}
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

{% macro whctl_fact_states(columns, star) %}
    {%- set grain = whctl_pick(star.grain, columns, 'grain') -%}
    {%- if star.keep_superseded -%}
    {{ whctl_states('changes', grain, columns, columns | reject('in', grain)) }}
    {%- else -%}
    {{ whctl_latest('changes', grain) }} and _op = 'upsert'
    {%- endif -%}
{% endmacro %}
