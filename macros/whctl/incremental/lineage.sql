{#- Which change logs a model is made from. -#}

{#- The nearest logs upstream of a node: source tables, and logs made by the kit. -#}
{% macro whctl_origins(unique_id) %}
    {% set node = graph.nodes.get(unique_id) or graph.sources.get(unique_id) %}
    {% if not node %}
        {{ return({}) }}
    {% elif whctl_star(node).kind == 'log' or (node.resource_type == 'source' and whctl_settings(node)) %}
        {{ return({unique_id: node}) }}
    {% endif %}
    {{ return(whctl_origins_of(node) if unique_id == model.unique_id or (node.resource_type == 'model' and not whctl_star(node)) else {}) }}
{% endmacro %}

{#- Whether a node has a row for each change. A model of the user's is a log when it has the four columns. -#}
{% macro whctl_is_log(unique_id) %}
    {% set node = graph.nodes.get(unique_id) or graph.sources.get(unique_id) %}
    {% if not node or node.resource_type != 'model' or whctl_star(node) %}{{ return(unique_id in whctl_origins(unique_id)) }}{% endif %}
    {% if node.config.materialized == 'ephemeral' %}
        {% for parent in node.depends_on.nodes if whctl_is_log(parent) %}{{ return(not node.config.meta.get('whctl_reads_whole_logs')) }}{% endfor %}
        {{ return(false) }}
    {% endif %}
    {% set relation = whctl_relation(node) %}
    {{ return((whctl_is_unit_test() or load_relation(relation) is not none) and whctl_has_log_columns(relation)) }}
{% endmacro %}

{#- The key of a source table, or of a log that the kit made. -#}
{% macro whctl_key_of(origin) %}
    {{ return(whctl_star(origin).key or whctl_declared_columns(origin, whctl_settings(origin).key) or ['_row_id']) }}
{% endmacro %}

{% macro whctl_origins_of(node) %}
    {% set origins = {} %}
    {% for parent in node.depends_on.nodes %}{% do origins.update(whctl_origins(parent)) %}{% endfor %}
    {{ return(origins) }}
{% endmacro %}

{#- The logs that gave a model's rows their `_batch_id` and `_seq`. cleanse() passes those through. -#}
{% macro whctl_numbering_origins(unique_id) %}
    {% set found = [] %}
    {% for origin in whctl_origins(unique_id).values() %}
        {% set star = whctl_star(origin) %}
        {% do found.extend(whctl_numbering_origins(whctl_node(star.inputs[0].model).unique_id) if star.steps else [origin]) %}
    {% endfor %}
    {{ return(found) }}
{% endmacro %}

{#- The source table of which a model's rows are the landed rows, if there is just one. -#}
{% macro whctl_source_behind(unique_id) %}
    {% set origins = whctl_numbering_origins(unique_id) %}
    {{ return(origins[0] if origins | length == 1 and origins[0].resource_type == 'source' else none) }}
{% endmacro %}

{#- The source table that a model's rows mainly come from, before anything was joined to them. -#}
{% macro whctl_first_source(unique_id) %}
    {% set origin = whctl_origins(unique_id).values() | first %}
    {{ return(whctl_first_source(whctl_node(whctl_star(origin).inputs[0].model).unique_id) if origin and whctl_star(origin) else origin or none) }}
{% endmacro %}

{#- The SQL of the latest instant in the first load of a model's source table. A row that first appears after it is new.
    Of the others, it is not known since when they were there. -#}
{% macro whctl_first_loaded(unique_id) %}
    {% set source = whctl_first_source(unique_id) %}
    {% if not source or whctl_is_unit_test() %}{{ return(whctl_end_of_time()) }}{% endif %}
    {% set log = whctl_relation(source) %}
    {{ return('(select max(_changed_at) from ' ~ log ~ ' where _batch_id = (select min(_batch_id) from ' ~ log ~ '))') }}
{% endmacro %}

{#- Finds the origin's columns that a setting such as `key` names, ignoring case and punctuation as the declarations do. -#}
{% macro whctl_declared_columns(origin, names) %}
    {% set found = [] %}
    {% for name in whctl_list(names) %}
        {% set folded = modules.re.sub('[\\W_]', '', name | lower) %}
        {% for column in origin.columns if column == name
            or (name not in origin.columns and modules.re.sub('[\\W_]', '', column | lower) == folded) %}
            {% do found.append(column) %}
        {% endfor %}
    {% endfor %}
    {{ return(found) }}
{% endmacro %}

{#- The names of the columns upstream that describe a change, not a member: stamps, operations and sequences. -#}
{% macro whctl_stamps(unique_id) %}
    {% set stamps = [] %}
    {% for origin in whctl_origins(unique_id).values() %}
        {% set settings = whctl_settings(origin) %}
        {% for setting in ['changed_at', 'op', 'sequence'] if origin.resource_type == 'source' %}
            {% do stamps.extend(whctl_declared_columns(origin, settings.get(setting)) | map('lower')) %}
        {% endfor %}
        {% for input in whctl_star(origin).get('inputs', []) %}
            {% for stamp in whctl_stamps(whctl_node(input.model).unique_id) %}
                {% do stamps.append(input.get('rename', {}).get(stamp, input.get('prefix', '') ~ stamp) | lower) %}
            {% endfor %}
        {% endfor %}
    {% endfor %}
    {{ return(stamps) }}
{% endmacro %}

{#- The columns upstream that say where an attribute came from, each with that attribute's columns. -#}
{% macro whctl_provenance_columns(unique_id) %}
    {% set provenance = {} %}
    {% for origin in whctl_origins(unique_id).values() %}
        {% for input in whctl_star(origin).get('inputs', []) %}{% do provenance.update(whctl_provenance_columns(whctl_node(input.model).unique_id)) %}{% endfor %}
        {% do provenance.update(whctl_star(origin).get('provenance', {})) %}
    {% endfor %}
    {{ return(provenance) }}
{% endmacro %}

{#- Finds the input's columns that are renamed copies of an origin's `changed_at`, operation or sequence. -#}
{% macro whctl_renamed_stamps(input, columns, unique_id) %}
    {% set renamed = [] %}
    {% for origin in whctl_origins(unique_id).values() %}
        {% set stamps = whctl_stamps(origin.unique_id) %}
        {% if whctl_star(origin).steps %}
            {% set staged = whctl_node(whctl_star(origin).inputs[0].model) %}
            {% do stamps.extend(whctl_renamed_stamps(whctl_relation(staged), whctl_log_columns(whctl_relation(staged)), staged.unique_id)) %}
            {% do renamed.extend(stamps) %}
        {% endif %}
        {% for stamp, type in whctl_columns(whctl_relation(origin)).items()
            if stamp | lower in stamps and stamp not in columns and type in ['date', 'timestamp', 'timestamp(6)'] %}
            {% for column in columns if columns[column] == type and whctl_holds_the_same(input, column, whctl_relation(origin), stamp) %}
                {% do renamed.append(column | lower) %}
            {% endfor %}
        {% endfor %}
    {% endfor %}
    {{ return(renamed) }}
{% endmacro %}

{#- Whether a column of staging holds, change for change, what a column of its origin does. -#}
{% macro whctl_holds_the_same(staging, column, origin, origin_column) %}
    {% set query %}
        select {{ whctl_checksum([column, '_batch_id', '_seq']) }} = (select {{ whctl_checksum([origin_column, '_batch_id', '_seq']) }} from {{ origin }})
        from {{ staging }}
    {% endset %}
    {{ return(whctl_run(query)[0][0]) }}
{% endmacro %}
