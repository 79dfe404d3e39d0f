{#- Dimensions with a row for each combination of a few columns' values that has occurred. -#}

{#- In: change logs with flags. Out: their combinations. A fact finds its key by the same columns. -#}
{% macro junk_dimension(staging, key, columns) %}
    {{ return(whctl_combinations({'kind': 'junk', 'key': key, 'columns': whctl_list(columns), 'models': whctl_list(staging)})) }}
{% endmacro %}

{#- In: a snapshot of a large dimension's fast-changing columns. Out: their combinations.
    A fact finds its key by the large dimension's natural key, and gets the combination in force at its time. -#}
{% macro mini_dimension(snapshot, key, columns) %}
    {{ return(whctl_combinations({'kind': 'mini', 'key': key, 'columns': whctl_list(columns), 'models': [snapshot], 'snapshot': snapshot})) }}
{% endmacro %}

{% macro whctl_combinations(star) %}
{%- do config(materialized='table', meta={'whctl_star': star}, pre_hook=['{{ whctl_number_combinations() }}'], post_hook=['{{ whctl_record_star() }}']) -%}
{%- if not whctl_are_built(whctl_refs(star.models)) %}{{ return('select * from ' ~ whctl_ref(star.models[0])) }}{% endif -%}
{%- set columns = whctl_combined_columns(star) -%}
{%- if whctl_is_unit_test() %}{% do whctl_number_combinations(star) %}{% endif -%}
{%- set query %}
with combinations as (
    {{ whctl_indent(whctl_occurring(star)) }}
)

select
    reserved.member_key as {{ whctl_name(star.key) }},
    combinations.*
from combinations
{{ whctl_join_reserved(model.name, columns, 'combinations') }}

union all

select -1{{ ', null' * columns | length }}
{%- endset %}
{{- whctl_generated(query) }}
{% endmacro %}

{% macro whctl_occurring(star) %}
{%- for name in star.models %}
{%- set node = whctl_node(name) %}
{%- set relation = whctl_relation(node) %}
{%- set all_columns = whctl_own_columns(relation) if star.kind == 'junk' else whctl_columns(relation) %}
{%- if not loop.first %}
union
{%- endif %}
select distinct
    {{ whctl_lines(whctl_each(whctl_pick(whctl_combined_columns(star), all_columns, 'columns'))) }}
{%- if star.kind == 'mini' or (star.kind == 'junk' and not whctl_has_log_columns(relation)) %}
from {{ relation }}
{%- elif star.kind == 'derived' %}
from {{ relation }}
where {{ whctl_each(whctl_combined_columns(star)) | join(' is not null or ') }} is not null -- all null is the unknown member
{%- else %}
{#- A log that the kit made also holds rows that it has since restated. Those never occurred, so they are left out. #}
{%- set origins = whctl_origins(node.unique_id).values() | list %}
{%- set key = whctl_star(origins[0]).key if origins | length == 1 else none %}
from {% if key and key | reject('in', all_columns) | list == [] %}{{ whctl_brackets(whctl_changes(relation, key, all_columns)) }}{% else %}{{ relation }}{% endif %} as changes
where _op = 'upsert'
{%- endif %}
{%- endfor %}
{% endmacro %}

{% macro whctl_number_combinations(star=none) %}
    {% if star or whctl_is_building() %}
        {% set star = star or whctl_star(model) %}
        {% do whctl_number_rows(star, whctl_occurring(star), whctl_combined_columns(star)) %}
    {% endif %}
{% endmacro %}
