{#- Checks all that a kit model's declaration implies. A row is a `problem`, and where it was found. -#}
{% test star(model) %}
    {% if flags.EMPTY or not whctl_are_built([model]) %}{{ return('select * from ' ~ model.render() ~ ' where false') }}{% endif %}
    {% set node = graph.nodes.values() | selectattr('resource_type', '==', 'model')
        | selectattr('alias', '==', model.identifier) | selectattr('schema', '==', model.schema) | first %}
    {% set checks = {
        'dimension': whctl_dimension_checks, 'junk': whctl_combination_checks, 'mini': whctl_combination_checks,
        'calendar': whctl_key_checks, 'bridge': whctl_bridge_checks, 'fact': whctl_fact_checks,
        'derived': whctl_combination_checks, 'aggregate': whctl_aggregate_checks, 'match': whctl_match_checks,
    } %}
    {% if not node or whctl_star(node).kind not in checks %}
        {% do exceptions.raise_compiler_error('The star test is for the dimensions, bridges, facts, aggregates and cross-references that the kit builds, and '
            ~ model.identifier ~ ' is not one.') %}
    {% endif %}
    {% if adapter.whctl().is_refresh and node.config.materialized != 'view' and whctl_inspector().has_other_writers %}
        {% set query = 'select ' ~ whctl_checksum(whctl_columns(model)) ~ ' as contents from ' ~ model %}
        {% do whctl_inspector().note_tested(node.name, query, whctl_run(query)[0][0]) %}
    {% endif %}
    {{ checks[whctl_star(node).kind](model, dict(whctl_star(node), node=node)) | join('\n\nunion all\n\n') }}
{% endtest %}

{% macro whctl_check(problem, key, rows) -%}
select
    {{ whctl_text(problem) }} as problem,
    concat({{ whctl_text(key | join(', ') ~ ' = ') }}, {{ whctl_key_text(key) }}) as found_at
from {{ whctl_brackets(rows) }} as offending
{%- endmacro %}

{% macro whctl_repeated(relation, key, where=none) -%}
select {{ whctl_names(key) }}
from {{ relation }}
{{- whctl_where([where]) }}
group by {{ whctl_names(key) }}
having count(*) > 1
{%- endmacro %}

{% macro whctl_with_null(relation, key, where=none) -%}
select *
from {{ relation }}
{{- whctl_where(['(' ~ whctl_each(key) | join(' is null or ') ~ ' is null)', where]) }}
{%- endmacro %}

{% macro whctl_unresolved(relation, key, dimension) %}
    {% set node = whctl_node(dimension) %}
    {{ return(whctl_check(key ~ ' is not in ' ~ dimension, [key], 'select ' ~ whctl_name(key) ~ ' from ' ~ relation
        ~ ' except select ' ~ whctl_name(whctl_star(node).key) ~ ' from ' ~ whctl_relation(node))) }}
{% endmacro %}

{% macro whctl_role_checks(relation, key, roles) %}
    {% set checks = [] %}
    {% for role in roles %}
        {% do checks.append(whctl_check(role.name ~ ' is not the version in force in ' ~ role.to, key + [role.name], whctl_miskeyed(relation, role))) %}
    {% endfor %}
    {{ return(checks) }}
{% endmacro %}

{% macro whctl_rows_among(relation, key, keys) %}
    {{ return('(select * from ' ~ relation ~ ' as source where ' ~ whctl_is_changed(key, keys, 'source') ~ ')' if keys else relation) }}
{% endmacro %}
