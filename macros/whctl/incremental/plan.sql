{#- Decides how much of a model to recompute.

    With its rows, a model commits the last batch it read from each input, and a checksum of that input. If the
    input's rows up to that batch still give the checksum, only the keys in later batches can have changed. If they do
    not, something upstream was edited (SQL, a macro, a seed, a variable, the landing), and every key is recomputed. -#}

{#- `since` holds each input's last batch read, or is none when every key must be recomputed. -#}
{% macro whctl_plan(inputs, code) %}
    {% set before = whctl_progress(model.unique_id) %}
    {% set state = {'code': local_md5(code), 'batches': [], 'checksums': []} %}
    {% set existing = load_cached_relation(this) %}
    {% set plan = namespace(is_incremental=existing is not none and existing.is_table and not flags.FULL_REFRESH
        and before.code == state.code and before.columns == whctl_columns(this) | list) %}
    {% for input in inputs %}
        {% set columns = whctl_columns(input) %}
        {% set since = before.batches[loop.index0] if plan.is_incremental else 0 %}
        {% set query %}
            select
                coalesce(max(_batch_id), 0),
                {{ whctl_checksum(columns) }},
                {{ whctl_checksum(columns, 'coalesce(_batch_id, 0) <= ' ~ since) }}
            from {{ input }}
        {% endset %}
        {% set batch, checksum, checksum_of_read = whctl_run(query)[0] %}
        {% set types = local_md5(tojson(columns)) ~ ' ' %}
        {% set plan.is_incremental = plan.is_incremental and before.checksums[loop.index0] == types ~ checksum_of_read %}
        {% do state.batches.append(batch | int) %}
        {% do state.checksums.append(types ~ checksum) %}
    {% endfor %}
    {{ return({'since': before.batches if plan.is_incremental else none, 'before': before, 'state': state}) }}
{% endmacro %}

{% macro whctl_progress(unique_id) %}
    {% set rows = whctl_run('select state from _whctl.progress where node = ' ~ whctl_text(unique_id)) %}
    {{ return(fromjson(rows[0][0]) if rows else {}) }}
{% endmacro %}

{#- `changed` is the table of keys that were recomputed, or none for all of them. -#}
{% macro whctl_save_progress(state, changed) %}
    {% set keys = whctl_run('select count(*) from ' ~ changed)[0][0] if changed else 'null' %}
    {% do state.update({'columns': whctl_columns(this) | list}) %}
    {% set query %}
        delete from _whctl.progress where node = {{ whctl_text(model.unique_id) }};
        insert into _whctl.progress values ({{ whctl_text(model.unique_id) }}, {{ whctl_text(tojson(state)) }}, {{ keys }})
    {% endset %}
    {% do whctl_run(query) %}
{% endmacro %}
