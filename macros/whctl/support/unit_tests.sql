{#- In a dbt unit test, the kit needs its inputs as tables, to read their columns and contents. So it makes them from the
    test's `given` rows, and keeps its own records apart from the warehouse's. -#}

{% macro whctl_is_unit_test() %}
    {% if not execute or model.resource_type != 'unit_test' %}{{ return(false) }}{% endif %}
    {% if 'nodes' not in graph %}{% do graph.update(nodes=adapter.whctl().graph.nodes, sources=adapter.whctl().graph.sources) %}{% endif %}
    {{ return(true) }}
{% endmacro %}

{% macro whctl_ref(name) %}
    {{ return(whctl_relation(whctl_node(name)) if whctl_is_unit_test() else ref(name)) }}
{% endmacro %}

{#- The table of a node's given rows. The calendars need none. -#}
{% macro whctl_given(node) %}
    {% set made, given = whctl_notes('given'), adapter.whctl().given(model.unique_id) %}
    {% if node.unique_id not in given and whctl_star(node).kind == 'calendar' %}{{ return(whctl_built_relation(node)) }}{% endif %}
    {% if node.unique_id not in given %}{% do whctl_fail('it reads ' ~ node.name ~ ', so `given` needs an input for that.') %}{% endif %}
    {% if node.unique_id not in made %}
        {% set rows = given[node.unique_id] %}
        {% set query = rows if rows is string else whctl_given_rows(rows or [], whctl_columns(whctl_built_relation(node)), node.name) %}
        {% do made.update({node.unique_id: whctl_scratch('given_' ~ node.name, query)}) %}
    {% endif %}
    {{ return(made[node.unique_id]) }}
{% endmacro %}

{#- A query of the given rows. A change without the log's own columns is an upsert, and comes after the rows above it. -#}
{% macro whctl_given_rows(rows, columns, name) %}
    {%- for row in rows or [{}] %}
    {%- set values = {'_op': 'upsert', '_changed_at': '1970-01-01', '_batch_id': 1, '_seq': loop.index} %}
    {%- for column, value in row.items() %}{% do values.update({whctl_pick(column, columns, 'a row given for ' ~ name)[0]: value}) %}{% endfor %}
    {{ 'union all' if not loop.first }}
    select
        {%- for column, type in columns.items() %}
        cast({{ 'null' if values.get(column) is none else whctl_text(values[column]) }} as {{ type }}) as {{ whctl_name(column) }}{{ ',' if not loop.last }}
        {%- endfor %}
    {{ 'where false' if not rows }}
    {%- endfor %}
{% endmacro %}

{#- Stands in for one of the kit's records. It starts empty, with the `columns` that are given at its first use. -#}
{% macro whctl_unit_test_table(name, columns='1 as unused') %}
    {% set made = whctl_notes('records') %}
    {% if name not in made %}{% do made.update({name: whctl_scratch('record_' ~ name, 'select ' ~ columns ~ ' where false')}) %}{% endif %}
    {{ return(made[name]) }}
{% endmacro %}
