{#- In: a change_log snapshot. Out: its versions as a dimension, with the unknown member.
    `infer_from` maps staging models to their columns for the natural key; each key unknown there gets a placeholder.
    `outriggers` are keys into other dimensions, declared as a fact's are.
    Each of the `hierarchies` lists its levels from the finest up. A level is a column, or a list of columns. -#}
{% macro dimension(snapshot, key, infer_from={}, outriggers={}, hierarchies={}) %}
{%- set star = {
    'kind': 'dimension', 'snapshot': snapshot, 'key': key, 'infer_from': infer_from, 'dimensions': outriggers, 'hierarchies': hierarchies,
} -%}
{%- do config(
    materialized='table',
    meta={'whctl_star': star},
    pre_hook=['{{ whctl_follow_snapshot() }}'] + (['{{ whctl_number_placeholders() }}'] if infer_from else []),
    post_hook=['{{ whctl_record_dimension() }}'],
) -%}
{%- if not whctl_are_built(whctl_refs([snapshot] + infer_from | list) + whctl_role_refs(outriggers)) -%}
    {{ return('select * from ' ~ whctl_ref(snapshot)) }}
{%- endif -%}
{%- set types = whctl_columns(whctl_ref(snapshot)) -%}
{%- set natural_key = whctl_pick(whctl_natural_key(snapshot), types, 'unique_key') -%}
{%- set columns = types | reject('in', ['dbt_scd_id', 'dbt_updated_at', 'dbt_valid_from', 'dbt_valid_to']) | list -%}
{%- set added = [key, 'valid_from', 'valid_to', 'is_current'] + (['is_inferred'] if infer_from else []) -%}
{%- do whctl_require_distinct(columns + added + outriggers | list, 'Rename the one in staging.') -%}
{%- set always = [whctl_earliest() ~ ' as valid_from', whctl_end_of_time() ~ ' as valid_to', 'true as is_current'] -%}
{%- set roles = whctl_outriggers(outriggers, types) -%}
{%- set next_change = whctl_next_change(whctl_ref(snapshot), ['dbt_valid_from', 'dbt_valid_to']) -%}
{%- if infer_from and whctl_is_unit_test() %}{% do whctl_number_placeholders(star) %}{% endif -%}

{%- set query %}
with {% if infer_from %}{{ whctl_cte('inferred', whctl_unknown_members(snapshot, infer_from)) }},

{% endif %}versions as (
    select
        dbt_scd_id as {{ whctl_name(key) }},
        {{ whctl_lines(whctl_each(columns), 2) }},
        dbt_valid_from as valid_from,
        coalesce(dbt_valid_to, {{ whctl_end_of_time() }}) as valid_to,
        {{ whctl_is_in_force('dbt_valid_from', 'coalesce(dbt_valid_to, ' ~ whctl_end_of_time() ~ ')', next_change) if next_change
            else 'dbt_valid_to is null' }} as is_current
        {%- if infer_from %},
        false as is_inferred
        {%- endif %}
    from {{ whctl_ref(snapshot) }}
    {%- if infer_from %}

    union all

    select
        reserved.member_key,
        {%- for column in columns %}
        {{ 'inferred.' if column in natural_key else 'null as ' }}{{ whctl_name(column) }},
        {%- endfor %}
        {{ whctl_lines(always + ['true as is_inferred'], 2) }}
    from inferred
    {{ whctl_indent(whctl_join_reserved(snapshot, natural_key, 'inferred')) }}
    {%- endif %}

    union all

    -- The unknown member.
    select
        -1 as {{ whctl_name(key) }},
        {%- for column in whctl_each(columns) %}
        null as {{ column }},
        {%- endfor %}
        {{ whctl_lines(always + (['false as is_inferred'] if infer_from else []), 2) }}
)
{%- for cte in whctl_role_ctes(roles) %},

{{ cte }}
{%- endfor %}

select
    facts.*
    {%- for role in roles %},
    coalesce({{ role.alias }}._key, -1) as {{ whctl_name(role.name) }}
    {%- endfor %}
from versions as facts
{%- for role in roles %}
{{ whctl_join_member(role) }}
{%- endfor %}
{%- endset %}
{{- whctl_generated(query) }}
{% endmacro %}

{#- The condition that a version is in force now, given the first change that is still to come. -#}
{% macro whctl_is_in_force(valid_from, valid_to, next_change) %}
    {{ return('(' ~ valid_from ~ ' < ' ~ next_change ~ ' and ' ~ valid_to ~ ' >= ' ~ next_change ~ ')') }}
{% endmacro %}

{#- Returns the outriggers' roles. A version points to its outrigger as that was when the version ended, so the current
    version points to the current outrigger. -#}
{% macro whctl_outriggers(outriggers, columns) %}
    {% set roles = whctl_roles(outriggers, columns, instant='facts.valid_to', is_end=true) %}
    {% for role in roles if not role.at %}
        {% set next_change = whctl_next_version(role) %}
        {% do role.update({'instant': 'case when facts.is_current then least(facts.valid_to, ' ~ next_change ~ ') else facts.valid_to end'}) if next_change %}
    {% endfor %}
    {{ return(roles) }}
{% endmacro %}
