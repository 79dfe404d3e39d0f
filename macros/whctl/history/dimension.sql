{#- In: a change_log snapshot. Out: its versions as a dimension, with the unknown member.
    `infer_from` maps staging models to their columns for the natural key; each key unknown there gets a placeholder. -#}
{% macro dimension(snapshot, key, infer_from={}) %}
{%- do config(
    materialized='table',
    meta={'whctl_star': {'kind': 'dimension', 'snapshot': snapshot, 'key': key, 'infer_from': infer_from}},
    pre_hook=['{{ whctl_number_placeholders() }}'] if infer_from else [],
) -%}
{%- set inputs = [ref(snapshot)] -%}
{%- for name in infer_from %}{% do inputs.append(ref(name)) %}{% endfor -%}
{%- if not whctl_are_built(inputs) %}{{ return('select * from ' ~ inputs[0]) }}{% endif -%}
{%- if whctl_node(snapshot).config.strategy != 'change_log' -%}
    {%- do whctl_fail('dimension() takes a snapshot with `strategy: change_log`, and ' ~ snapshot ~ ' is not one.') -%}
{%- endif -%}
{%- set columns = whctl_columns(inputs[0])
    | reject('in', ['dbt_scd_id', 'dbt_updated_at', 'dbt_valid_from', 'dbt_valid_to']) | list -%}
{%- set added = [key, 'valid_from', 'valid_to', 'is_current'] + (['is_inferred'] if infer_from else []) -%}
{%- do whctl_require_distinct(columns + added, 'Rename the one in staging.') -%}
{%- set natural_key = whctl_pick(whctl_node(snapshot).config.unique_key, columns, 'unique_key') -%}
{%- set always = "timestamp '1900-01-01 00:00:00', " ~ whctl_end_of_time() ~ ', true' -%}

select
    dbt_scd_id as {{ whctl_name(key) }},
    {{ whctl_names(columns) }},
    dbt_valid_from as valid_from,
    coalesce(dbt_valid_to, {{ whctl_end_of_time() }}) as valid_to,
    dbt_valid_to is null as is_current{{ ', false as is_inferred' if infer_from }}
from {{ inputs[0] }}
{% if infer_from %}
union all

select
    placeholders.member_key,
    {% for column in columns %}{{ 'unknown.' ~ whctl_name(column) if column in natural_key else 'null' }}, {% endfor %}
    {{ always }}, true
from ({{ whctl_unknown_members(snapshot, infer_from) }}) as unknown
inner join _whctl.placeholders as placeholders
    on placeholders.snapshot = {{ whctl_text(snapshot) }} and placeholders.member = {{ whctl_key_text(natural_key, 'unknown') }}
{% endif %}
union all

select -1, {{ 'null, ' * columns | length }}{{ always }}{{ ', false' if infer_from }}
{% endmacro %}
