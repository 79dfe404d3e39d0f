{#- Checks all that a dimension's, a fact's or the calendar's declaration implies. A row is a `problem` and where it is. -#}
{% test star(model) %}
    {% if not whctl_are_built([model]) %}{{ return('select * from ' ~ model) }}{% endif %}
    {% set node = graph.nodes.values() | selectattr('resource_type', '==', 'model')
        | selectattr('alias', '==', model.identifier) | selectattr('schema', '==', model.schema) | first %}
    {% set checks = {'dimension': whctl_dimension_checks, 'fact': whctl_fact_checks, 'calendar': whctl_key_checks} %}
    {% if not node or whctl_star(node).kind not in checks %}
        {% do exceptions.raise_compiler_error('The star test is for models built with dimension(), fact() or '
            ~ 'date_dimension(), and ' ~ model.identifier ~ ' is not one.') %}
    {% endif %}
    {{ checks[whctl_star(node).kind](model, node) | join('\n\nunion all\n\n') }}
{% endtest %}

{% macro whctl_check(problem, key, rows) -%}
    select {{ whctl_text(problem) }} as problem, concat({{ whctl_text(key | join(', ') ~ ' = ') }}, {{ whctl_key_text(key) }}) as found_at
    from ({{ rows }}) as offending
{%- endmacro %}

{% macro whctl_repeated(relation, key, where='true') -%}
    select {{ whctl_names(key) }} from {{ relation }} where {{ where }} group by {{ whctl_names(key) }} having count(*) > 1
{%- endmacro %}

{% macro whctl_with_null(relation, key, where='true') -%}
    select * from {{ relation }} where ({{ whctl_each(key) | join(' is null or ') }} is null) and {{ where }}
{%- endmacro %}

{% macro whctl_key_checks(relation, node) %}
    {% set key = whctl_star(node).key %}
    {{ return([
        whctl_check('the key is not unique', [key], whctl_repeated(relation, [key])),
        whctl_check('the key is null', [key], whctl_with_null(relation, [key])),
        whctl_check('the unknown member is missing', [key],
            'select -1 as ' ~ whctl_name(key) ~ ' except select ' ~ whctl_name(key) ~ ' from ' ~ relation),
    ]) }}
{% endmacro %}

{% macro whctl_dimension_checks(relation, node) %}
    {% set dimension = whctl_dimension(node.name) %}
    {% set natural_key, is_member = dimension.natural_key, whctl_name(dimension.key) ~ ' <> -1' %}
    {% set overlapping %}
        select * from (
            select *, lag(valid_to) over (partition by {{ whctl_names(natural_key) }} order by valid_from) as _previous_end
            from {{ relation }}
            where {{ is_member }}
        ) as ordered
        where _previous_end > valid_from
    {% endset %}
    {% set all_rows = 'select * from ' ~ relation %}
    {{ return(whctl_key_checks(relation, node) + [
        whctl_check('the natural key is null', [dimension.key], whctl_with_null(relation, natural_key, is_member)),
        whctl_check('more than one current version', natural_key, whctl_repeated(relation, natural_key, 'is_current and ' ~ is_member)),
        whctl_check('versions overlap', natural_key, overlapping),
        whctl_check('a version has an empty range', natural_key, all_rows ~ ' where not coalesce(valid_from < valid_to, false)'),
        whctl_check('is_current disagrees with valid_to', natural_key,
            all_rows ~ ' where is_current is distinct from (valid_to = ' ~ whctl_end_of_time() ~ ')'),
    ]) }}
{% endmacro %}

{% macro whctl_fact_checks(relation, node) %}
    {% set star, columns = whctl_star(node), whctl_columns(relation) %}
    {% set checks = [
        whctl_check('the grain is not unique', star.grain, whctl_repeated(relation, star.grain, 'is_active' if star.keep_superseded else 'true')),
        whctl_check('the grain is null', star.grain, whctl_with_null(relation, star.grain)),
    ] %}
    {% for role in whctl_roles(star, columns) %}
        {% do checks.append(whctl_check(role.name ~ ' is not the version in force in ' ~ role.relation.identifier,
            star.grain + [role.name], whctl_miskeyed(relation, role))) %}
    {% endfor %}
    {% for key in star.dates %}
        {% do checks.append(whctl_check(key ~ ' is not in dim_date', [key],
            'select ' ~ whctl_name(key) ~ ' from ' ~ relation ~ ' except select date_key from ' ~ whctl_relation(whctl_node('dim_date')))) %}
    {% endfor %}
    {{ return(checks) }}
{% endmacro %}
