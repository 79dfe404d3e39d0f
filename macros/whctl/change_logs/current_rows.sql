{#- In: a change log, as a model's name, or as a source(). Out: a subquery of its live rows, without the log's own four columns.
    With `key`, it has only the latest for each value of those columns. -#}
{% macro current_rows(log, table=none, key=none) %}
    {% set relation = whctl_log_argument(log, table) %}
    {% set node = whctl_node_at(relation) if execute else none %}
    {% set relation = whctl_relation(node) if whctl_is_unit_test() else relation %}
    {% if not (whctl_are_built([relation]) and whctl_is_log(node.unique_id)) %}{{ return('(select * from ' ~ relation ~ ' as whctl_current_rows)') }}{% endif %}
    {{ return(whctl_live_changes(relation, node, key, whctl_log_columns(relation))) }}
{% endmacro %}

{#- In: the same. Out: a subquery of all its changes, which the model may then use in any way. -#}
{% macro all_changes(log, table=none) %}
    {{ return('(select * from ' ~ whctl_log_argument(log, table) ~ ' as whctl_all_changes)') }}
{% endmacro %}

{#- Resolves the log that either macro was given, and marks the model as one that may do more than pass changes on. -#}
{% macro whctl_log_argument(log, table) %}
    {% if not execute and model.resource_type in ['model', 'snapshot'] %}{% do config(meta={'whctl_reads_whole_logs': true}) %}{% endif %}
    {% if log is not string %}{{ return(log) }}{% endif %}
    {{ return(source(log, table) if table else source(*log.split('.', 1)) if '.' in log else ref(log)) }}
{% endmacro %}

{#- A subquery of the log's rows that are in force, with these `columns` or else all.

    Where it can, it asks the logs that the rows came from which change of each key is the last. That holds whatever staging
    has filtered, renamed or split. Where `_batch_id` and `_seq` do not lead back to one change, it goes by the key. -#}
{% macro whctl_live_changes(relation, node, key=none, columns=none) -%}
    {%- set origins = whctl_origins(node.unique_id) -%}
    {%- set key = key or (whctl_settings(node).key if node.resource_type == 'model' else none) -%}
    {%- set until = whctl_in_force_until(node) -%}
    {%- set rows = relation ~ ' as whctl_current_rows' -%}
    {%- if node.unique_id in origins -%}
        {%- set rows = whctl_last_changes(rows, whctl_key_of(node), until) ~ ' as last_changes' -%}
        {%- set rows = "(select * from " ~ rows ~ " where _op = 'upsert') as live" if key else rows -%}
    {%- elif whctl_leads_back(node, origins) -%}
        {%- set rows = whctl_of_last_changes(rows, origins.values(), until, key) ~ ' as of_last_changes' -%}
    {%- else -%}
        {%- set key = key or whctl_derived_key(relation, node, origins) -%}
        {%- if not whctl_is_unit_test() and not flags.EMPTY -%}
            {%- set key = whctl_pick(key, whctl_columns(relation), 'key') -%}
            {%- do whctl_check_input({'relation': relation, 'name': node.name, 'unique_id': node.unique_id, 'key': key}, 'true') -%}
        {%- endif -%}
    {%- endif -%}
    {%- if key %}{% set rows = whctl_last_changes(rows, whctl_pick(key, whctl_columns(relation), 'key'), until, '_age_by_key') ~ ' as by_key' %}{% endif -%}
(
    select
        {{ '*' if relation.is_cte else whctl_lines(whctl_each(columns or whctl_columns(relation)), 2) }}
    from {{ whctl_indent(rows) }}
    where _op = 'upsert'
)
{%- endmacro %}

{#- The rows that were made from the last change of a key in one of the origins. -#}
{% macro whctl_of_last_changes(rows, origins, until, is_by_key) -%}
(
    select *
    from {{ rows }}
    where exists (
        select 1
        from (
            {%- for origin in origins %}
            {%- if not loop.first %}
            union all
            {%- endif %}
            select _batch_id, _seq, _op
            from {{ whctl_indent(whctl_last_changes(whctl_relation(origin) ~ ' as whctl_current_rows', whctl_key_of(origin), until), 3) }} as last_changes
            {%- endfor %}
        ) as last_changes
        where last_changes._batch_id = whctl_current_rows._batch_id and last_changes._seq = whctl_current_rows._seq
            {%- if is_by_key %}
            and (last_changes._op = 'upsert' or whctl_current_rows._op = 'upsert')
            {%- endif %}
    )
)
{%- endmacro %}

{% macro whctl_last_changes(rows, key, until, age='_age') -%}
(
    select *
    from (
        select
            *,
            row_number() over (partition by {{ whctl_names(key) }} order by _changed_at desc, _seq desc, _batch_id desc) as {{ age }}
        from {{ whctl_indent(rows, 2) }}
        where _changed_at < {{ until }}
    ) as aged
    where {{ age }} = 1
)
{%- endmacro %}

{#- Leaves out the rows of status_history() whose date has not come. What a source has is live, whatever its date. -#}
{% macro whctl_in_force_until(node) %}
    {% set instants = [whctl_end_of_time()] %}
    {% for origin in whctl_origins(node.unique_id).values() if whctl_is_effective_dated(origin) and (origin == node or not whctl_is_unit_test()) %}
        {% do instants.append(whctl_next_change(whctl_relation(origin), ['_changed_at'])) %}
    {% endfor %}
    {{ return(instants | select | min) }}
{% endmacro %}

{% macro whctl_is_effective_dated(log) %}
    {% for input in whctl_star(log).get('inputs', []) %}
        {% for origin in whctl_origins(whctl_node(input.model).unique_id).values() if whctl_is_effective_dated(origin) %}{{ return(true) }}{% endfor %}
    {% endfor %}
    {{ return(whctl_star(log).effective_at is defined) }}
{% endmacro %}

{#- Whether each row's `_batch_id` and `_seq` are those of one change of one origin. A feed's own sequence may count per key,
    cleanse() keeps its input's numbers, and the kit's other logs each count for themselves. -#}
{% macro whctl_leads_back(node, origins) %}
    {% for origin in origins.values() %}
        {% set is_source = origin.resource_type == 'source' %}
        {% set has_sequence = whctl_settings(origin).sequence or whctl_settings(origin).format == 'debezium' %}
        {% if (has_sequence if is_source else whctl_star(origin).steps or origins | length > 1) %}{{ return(false) }}{% endif %}
    {% endfor %}
    {{ return(origins and not whctl_is_unit_test() and whctl_only_passes_on(node) and not whctl_has_added_rows(node, origins)) }}
{% endmacro %}

{#- Whether a union in staging has added rows, such as a seed's, that are no change of any origin. -#}
{% macro whctl_has_added_rows(node, origins) %}
    {% if node.config.materialized == 'ephemeral' or not whctl_may_union(node) %}{{ return(false) }}{% endif %}
    {% set query %}
        select _batch_id, _seq, _changed_at from {{ whctl_relation(node) }}
        {% for origin in origins.values() %}except select _batch_id, _seq, _changed_at from {{ whctl_relation(origin) }} {% endfor %}
    {% endset %}
    {{ return(whctl_has_rows('(' ~ query ~ ') as added')) }}
{% endmacro %}

{% macro whctl_may_union(node) %}
    {% if node.resource_type != 'model' or whctl_star(node) %}{{ return(false) }}{% endif %}
    {% for parent in node.depends_on.nodes if parent in graph.nodes and whctl_may_union(graph.nodes[parent]) %}{{ return(true) }}{% endfor %}
    {{ return(whctl_inspector().code(node.unique_id).may_union) }}
{% endmacro %}

{% macro whctl_only_passes_on(node) %}
    {% if node.resource_type != 'model' or whctl_star(node) %}{{ return(true) }}{% endif %}
    {% for parent in node.depends_on.nodes if parent in graph.nodes and not whctl_only_passes_on(graph.nodes[parent]) %}{{ return(false) }}{% endfor %}
    {{ return(not node.config.meta.get('whctl_reads_whole_logs')) }}
{% endmacro %}

{#- The origin's key, under the same names or under others that hold the same values row for row. -#}
{% macro whctl_derived_key(relation, node, origins) %}
    {% set keys, columns = [], whctl_log_columns(relation) %}
    {% for origin in origins.values() %}
        {% set key = [] %}
        {% for name in whctl_key_of(origin) %}
            {% set found = columns | select('in', [name, name | lower]) | list %}
            {% for column in columns if not found and not whctl_is_unit_test() and whctl_holds_the_same(relation, column, whctl_relation(origin), name) %}
                {% do found.append(column) %}
            {% endfor %}
            {% do key.append(found | first or none) %}
        {% endfor %}
        {% if key not in keys %}{% do keys.append(key) %}{% endif %}
    {% endfor %}
    {% if keys | length != 1 or none in keys[0] %}
        {% do whctl_fail('the key of ' ~ node.name ~ ' cannot be derived from its source\'s. Name it: `current_rows(\'' ~ node.name
            ~ '\', key=…)`, or for its tests `meta: {whctl: {key: …}}` in its config.') %}
    {% endif %}
    {{ return(keys[0]) }}
{% endmacro %}
