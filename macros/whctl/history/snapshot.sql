{#- The materialization of every snapshot. One with `strategy: change_log` is computed from a change log. Any other goes
    to `stock`, which is dbt's own materialization for the engine. -#}
{% macro whctl_snapshot(stock) %}
    {{ return(whctl_materialize(whctl_build_history) if config.get('strategy') == 'change_log' else stock()) }}
{% endmacro %}

{% macro whctl_build_history() %}
    {% set stored = whctl_columns(this) if load_cached_relation(this) is not none else none %}
    {% if stored and stored.get('dbt_scd_id') != 'bigint' %}
        {% do whctl_fail('its table holds history from another strategy, which the change log cannot rebuild. '
            ~ 'Give the change_log snapshot a new name.') %}
    {% endif %}
    {% set name = model.refs[0].name if model.refs else 'its query' %}
    {% set input = whctl_scratch('input', model.compiled_code, 'view') %}
    {% set history = whctl_history_types(input, whctl_log_columns(input, name)) %}
    {% do whctl_inspect_model() %}
    {% set members = input if whctl_is_bridged() else whctl_with_deleted_members(input, model.unique_id, history.key) %}
    {% do history.update({'soft_deleting': whctl_soft_deleting(model.unique_id) | map(attribute='unique_id') | list if members != input else []}) %}
    {% set query = whctl_versions(members, history) %}
    {% set plan = whctl_plan([{'relation': input, 'name': name, 'unique_id': model.unique_id, 'key': history.key}], query) %}
    {% set earlier = whctl_earlier_keys(history, plan.before) %}
    {% set changed = whctl_scratch('changed', whctl_new_keys(input, history.key, plan.since[0])) if plan.since and earlier.is_own else none %}
    {% set versions = whctl_scratch('versions', whctl_versions(members, history, changed) if changed else query) %}
    {% set keyed = whctl_scratch('keyed', whctl_keyed_versions(versions, history, changed, earlier)) %}
    {% do whctl_replace('select * from ' ~ keyed, whctl_is_changed(history.key, changed, whctl_own()) if changed else none, at_once=true) %}
    {% do whctl_report_type_0(members, history, changed) %}

    {% set highest = whctl_run('select coalesce(max(dbt_scd_id), 0) from ' ~ keyed)[0][0] | int %}
    {% do plan.state.update({
        'key': history.key, 'types': history, 'last_key': [earlier.last_key, highest] | max,
        'origins': whctl_origins(model.unique_id) | sort, 'dimensions': whctl_dimensions_of(model.name) | map(attribute='unique_id') | list,
    }) %}
    {% do whctl_save_progress(plan.state, changed) %}
{% endmacro %}

{#- Returns whether a bridge reads this snapshot of a soft-deleting source. If so, rows that were deleted before they
    were first seen are not added back, since such a membership would make a version of its group with that member
    alone. -#}
{% macro whctl_is_bridged() %}
    {% for node in (graph.nodes.values() if whctl_soft_deleting(model.unique_id) else []) if whctl_star(node).kind == 'bridge' and whctl_star(node).snapshot == model.name %}
        {{ return(true) }}
    {% endfor %}
    {{ return(false) }}
{% endmacro %}

{#- The snapshot's natural `key`, its `columns`, and which of them have each type of history. -#}
{% macro whctl_history_types(input, log_columns) %}
    {% set settings = whctl_settings(graph.nodes[model.unique_id]) %}
    {% do whctl_require_keys(settings, 'meta.whctl', optional=['type_0', 'type_1', 'type_3', 'where', 'reused_keys']) %}
    {% set key = whctl_pick(config.get('unique_key'), log_columns, 'unique_key') %}
    {% set history = {'key': key, 'where': whctl_own_sql(settings.get('where')), 'type_2': [], 'carried': [], 'columns': [] + key} %}
    {% do history.update({'generation': ['generation'] if settings.get('reused_keys') else [], 'provenance': whctl_provenance_columns(model.unique_id)}) %}
    {% set declared = [] + key %}
    {% for type in ['type_0', 'type_1', 'type_3'] %}
        {% do history.update({type: whctl_pick(settings.get(type), log_columns, type)}) %}
        {% for column in history[type] %}
            {% if column in declared %}{% do whctl_fail(column ~ ' cannot be ' ~ type ~ ': it is the key, or has another type.') %}{% endif %}
            {% do declared.append(column) %}
        {% endfor %}
    {% endfor %}
    {% set stamps = whctl_stamps(model.unique_id) + whctl_renamed_stamps(input, log_columns, model.unique_id) %}
    {% for column in log_columns if column not in key and column != '_row_id' %}
        {% do history.columns.append(column) %}
        {% if column not in declared %}
            {% do history['type_1' if column | lower in stamps else whctl_provenance_type(history, column)].append(column) %}
        {% endif %}
    {% endfor %}
    {% set added = history.generation + ['dbt_scd_id', 'dbt_updated_at', 'dbt_valid_from', 'dbt_valid_to'] %}
    {% for column in history.type_3 %}{% do added.extend(['previous_' ~ column, column ~ '_changed_at']) %}{% endfor %}
    {% do whctl_require_distinct(history.columns + added, 'Rename the one in staging.') %}
    {{ return(history) }}
{% endmacro %}

{#- Returns a column's type of history, by default type_2. A column that says where an attribute came from has that
    attribute's type, but never makes a version itself. -#}
{% macro whctl_provenance_type(history, column) %}
    {% if column not in history.provenance %}{{ return('type_2') }}{% endif %}
    {% for type, types in [('type_0', history.type_0), ('type_1', history.type_1 + history.type_3)]
        if not history.provenance[column] | map('lower') | reject('in', types | map('lower') | list) | list %}
        {{ return(type) }}
    {% endfor %}
    {{ return('carried') }}
{% endmacro %}
