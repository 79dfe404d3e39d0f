{#- Decides how much of a model to recompute. Its table is built on only when the model's own record proves three things:

    - the table holds the rows that the last build left, by their checksum;
    - those were made by this SQL, configuration and hooks;
    - each input's rows, up to the last batch that was read, still give the checksum that they gave then.

    Then only the keys in later batches can have changed. Otherwise every key is recomputed. What is known to have only
    grown is not scanned for that: a checksum is a sum, and the new rows are added to it. -#}

{#- Each input has its `relation`, `name`, `unique_id` and `key`. `since` holds each one's last batch read, or is none when
    every key must be recomputed. -#}
{% macro whctl_plan(inputs, code) %}
    {% set before, existing = whctl_progress(model.unique_id), load_cached_relation(this) %}
    {% set state = {'code': local_md5(code ~ whctl_inspector().code(model.unique_id).digest), 'inputs': []} %}
    {% set plan = namespace(is_incremental=existing is not none and existing.is_table and not flags.FULL_REFRESH
        and before.code == state.code and not whctl_reads_beyond_its_rows()
        and before.columns == whctl_columns(this) | list and (whctl_is_append_only() or before.contents == whctl_contents(this))) %}
    {% for input in inputs %}
        {% set was = before.inputs[loop.index0] if plan.is_incremental else none %}
        {% set reading = whctl_read_input(input.relation, was, whctl_append_token(input)) %}
        {% set plan.is_incremental = plan.is_incremental and reading.is_same %}
        {% do state.inputs.append(dict(reading.state, is_one_to_one=whctl_check_input(input, reading.unread if was and was.is_one_to_one else 'true'))) %}
    {% endfor %}
    {#- Without transactions, a build that is cut short must leave a record that the table cannot be built on. -#}
    {% if before.code and not adapter.dispatch('whctl_has_transactions')() %}{% do whctl_write_progress(dict(before, code=none), 'cast(null as bigint)') %}{% endif %}
    {% if plan.is_incremental %}{% do whctl_notes('contents').update({model.unique_id: before.contents}) %}{% endif %}
    {{ return({
        'since': before.inputs | map(attribute='batch') | list if plan.is_incremental else none,
        'batches': state.inputs | map(attribute='batch') | list, 'before': before, 'state': state,
    }) }}
{% endmacro %}

{#- Compares a log with the `state` in which it `was` last read. Returns its state now, whether the rows that were read are
    still the same, and the condition for those that are `unread`. `append_token` is its token from whctl_append_token. -#}
{% macro whctl_read_input(relation, was, append_token) %}
    {% set columns = whctl_columns(relation) %}
    {% set types = local_md5(tojson(columns)) %}
    {% set is_comparable = was and was.types == types %}
    {% set has_grown = is_comparable and whctl_is_append_only() and append_token and was.append_token == append_token %}
    {% set unread = '_batch_id > ' ~ was.batch if has_grown else 'true' %}
    {% set query %}
        select
            coalesce(max(_batch_id), {{ was.batch if has_grown else 0 }}),
            {{ whctl_checksum(columns) }},
            {{ whctl_checksum(columns, 'coalesce(_batch_id, 0) <= ' ~ was.batch) if is_comparable and not has_grown else "''" }}
        from {{ relation }}
        where {{ unread }}
    {% endset %}
    {% set batch, checksum, checksum_of_read = whctl_run(query)[0] %}
    {{ return({
        'state': {'batch': batch, 'types': types, 'checksum': whctl_add_checksums(was.checksum, checksum) if has_grown else checksum, 'append_token': append_token},
        'is_same': true if has_grown or (is_comparable and was.checksum == checksum_of_read) else false,
        'unread': unread,
    }) }}
{% endmacro %}

{#- Wraps statements that change only the model's rows that meet `where`, and keeps its checksum without a scan of the others. -#}
{% macro whctl_changing(where) %}
    {% set checksum = whctl_notes('contents').pop(model.unique_id, none) %}
    {% set is_kept = checksum and where and whctl_is_append_only() %}
    {% set query = 'select ' ~ whctl_checksum(whctl_columns(this)) ~ ' from ' ~ this ~ ' where ' ~ where if is_kept %}
    {% set checksum = whctl_add_checksums(checksum, whctl_run(query)[0][0], -1) if is_kept %}
    {% do caller() %}
    {% if is_kept %}{% do whctl_notes('contents').update({model.unique_id: whctl_add_checksums(checksum, whctl_run(query)[0][0])}) %}{% endif %}
{% endmacro %}

{#- A model as an input of whctl_plan. -#}
{% macro whctl_input(name, key) %}
    {% set node = whctl_node(name) %}
    {{ return({'relation': whctl_relation(node), 'name': node.name, 'unique_id': node.unique_id, 'key': key}) }}
{% endmacro %}

{% macro whctl_add_checksums(one, other, sign=1) %}
    {% set (rows, sum), (more_rows, more) = one.split(' rows '), other.split(' rows ') %}
    {% set count = rows | int + sign * more_rows | int %}
    {{ return(count ~ ' rows ' ~ (sum | int + sign * more | int if count else '')) }}
{% endmacro %}

{#- All the records are read once. Only whctl_write_progress changes them during a run. -#}
{% macro whctl_progress(unique_id) %}
    {% set known = whctl_notes('progress') %}
    {% if 'is read' not in known %}
        {% for node, state in whctl_run('select node, state from _whctl.progress') %}{% do known.setdefault(node, state) %}{% endfor %}
        {% do known.update({'is read': true}) %}
    {% endif %}
    {{ return(fromjson(known.get(unique_id, '{}'))) }}
{% endmacro %}

{#- `changed` is the table of keys that were recomputed, or none for all of them. It comes before the post-hooks, so a table
    that one of them writes to no longer matches its record, and is recomputed each time. -#}
{% macro whctl_save_progress(state, changed) %}
    {% do state.update({
        'relation': [this.schema, this.identifier], 'columns': whctl_columns(this) | list, 'built_in': invocation_id,
        'contents': whctl_notes('contents').get(model.unique_id) or whctl_contents(this),
    }) %}
    {% do whctl_write_progress(state, 'count(*) from ' ~ changed if changed else 'cast(null as bigint)') %}
{% endmacro %}

{% macro whctl_write_progress(state, keys) %}
    {% set row = 'select ' ~ whctl_text(model.unique_id) ~ ', ' ~ whctl_text(tojson(state)) ~ ', ' ~ keys %}
    {% do whctl_run(whctl_record('progress', ['state', 'keys_recomputed'], row)) %}
    {% do whctl_notes('progress').update({model.unique_id: tojson(state)}) %}
{% endmacro %}
