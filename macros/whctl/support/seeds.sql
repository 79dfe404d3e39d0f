{#- Keeps a seed's column of codes, such as 007 or +4420, as text. dbt would take them for numbers. -#}
{% macro load_agate_table() %}
    {% if var('keep_dbt_behaviour', false) %}{{ return(builtins.load_agate_table()) }}{% endif %}
    {% set table, declared = builtins.load_agate_table(), config.get('column_types') %}
    {% set numeric = [] %}
    {% for column in table.columns if column.name not in declared and column.values_without_nulls() | first is number
        and column.values_without_nulls() | first is not boolean %}
        {% do numeric.append(column.name) %}
    {% endfor %}
    {% if not numeric %}{{ return(table) }}{% endif %}

    {% do declared.update({}.fromkeys(numeric, 'varchar')) %}
    {% set as_text = builtins.load_agate_table() %}
    {% set not_a_number = '(?m)^(?! *(-?((0|[1-9]\\d*)(\\.\\d*)?|\\.\\d+)([eE][+-]\\d+)?)? *$)' %}
    {% for name in numeric if not modules.re.search(not_a_number, as_text.columns[name].values_without_nulls() | join('\n')) %}
        {% do declared.pop(name) %}
    {% endfor %}
    {% do model.config.column_types.update(declared) %}
    {{ return(builtins.load_agate_table() if numeric | select('in', declared) | list else table) }}
{% endmacro %}
