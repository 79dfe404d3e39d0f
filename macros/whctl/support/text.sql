{#- Pieces of SQL in which users' names and text stay names and text. -#}

{% macro whctl_name(name) %}
    {{ return('"' ~ name | replace('"', '""') ~ '"') }}
{% endmacro %}

{% macro whctl_text(value) %}
    {{ return("'" ~ value | replace("'", "''") ~ "'") }}
{% endmacro %}

{#- Each name as a column, of a table if one is given. -#}
{% macro whctl_each(names, of=none) %}
    {% set columns = [] %}
    {% for name in names %}
        {% do columns.append((of ~ '.' if of else '') ~ whctl_name(name)) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}

{% macro whctl_names(names, of=none) %}
    {{ return(whctl_each(names, of) | join(', ')) }}
{% endmacro %}

{#- The condition that two rows agree in these columns. By default, null agrees with null. -#}
{% macro whctl_same(names, left, right, right_names=none, operator='is not distinct from') %}
    {% set conditions, agrees = [], adapter.dispatch('whctl_agrees') %}
    {% for one, other in zip(whctl_each(names, left), whctl_each(right_names or names, right)) %}
        {% do conditions.append(one ~ ' = ' ~ other if operator == '=' else agrees(one, other)) %}
    {% endfor %}
    {{ return(conditions | join(' and ') or 'true') }}
{% endmacro %}

{#- Values of any type as one text, with these words between them. A null is left out. -#}
{% macro whctl_joined(values, between) %}
    {{ return('concat_ws(' ~ whctl_text(between) ~ ', cast(' ~ values | join(' as varchar), cast(') ~ ' as varchar))') }}
{% endmacro %}

{% macro whctl_list(one_or_many) %}
    {{ return([] if one_or_many is none else [one_or_many] if one_or_many is string else one_or_many | list) }}
{% endmacro %}

{% macro whctl_before_all_time() %}
    {{ return("timestamp '0001-01-01 00:00:00'") }}
{% endmacro %}

{#- The start of a version whose real start is not known. -#}
{% macro whctl_earliest() %}
    {{ return("timestamp '1900-01-01 00:00:00'") }}
{% endmacro %}

{% macro whctl_end_of_time() %}
    {{ return("timestamp '9999-12-31 00:00:00'") }}
{% endmacro %}
