{#- Makes dbt's generic tests see only a change log's live rows. The log's own four columns stay, so that they can be
    tested too. -#}

{% macro default__get_where_subquery(relation) %}
    {{ return(dbt.default__get_where_subquery(whctl_as_tested(relation) if execute else relation)) }}
{% endmacro %}

{#- Returns a change log as its live rows, and any other relation as it is. whctl.build.dbt_compat calls this too, for
    the other relations among a test's arguments. -#}
{% macro whctl_as_tested(relation) %}
    {% set node = whctl_node_at(relation) if relation is not string and not flags.EMPTY else none %}
    {% if not (node and (relation.is_cte or load_relation(relation)) and whctl_is_log(node.unique_id)) %}{{ return(relation) }}{% endif %}
    {{ return(adapter.whctl().reading_as(relation, whctl_live_changes(relation, node))) }}
{% endmacro %}
