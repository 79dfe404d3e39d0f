{#- An incremental model of the user's that passes a change log on must take each change exactly once. -#}

{% macro whctl_is_incremental_log() %}
    {% set existing = load_relation(this) if whctl_is_users_incremental(model) else none %}
    {{ return(existing is not none and existing.is_table and whctl_is_log(model.unique_id) and whctl_origins(model.unique_id) | length > 0) }}
{% endmacro %}

{#- Whether it has no rows, and so must be built from scratch: `_batch_id > null` would never let any in. -#}
{% macro whctl_is_empty_log() %}
    {% set known = whctl_notes('empty logs') %}
    {% if model.unique_id not in known %}{% do known.update({model.unique_id: whctl_is_incremental_log() and not whctl_has_rows(this)}) %}{% endif %}
    {{ return(known[model.unique_id]) }}
{% endmacro %}

{#- Before the model is added to: notes its last batch, and how many rows it has. -#}
{% macro whctl_note_log_size() %}
    {% if whctl_is_incremental_log() and not should_full_refresh() and not model.config.unique_key %}
        {% do whctl_notes('log sizes').update({model.unique_id: whctl_run('select max(_batch_id), count(*) from ' ~ this)[0]}) %}
    {% endif %}
{% endmacro %}

{#- Afterwards: stops the build if those batches have gained rows. -#}
{% macro whctl_require_no_repeats() %}
    {% set batch, count = whctl_notes('log sizes').get(model.unique_id, [none, 0]) %}
    {% if batch is not none and whctl_run('select count(*) from ' ~ this ~ ' where _batch_id <= ' ~ batch)[0][0] > count %}
        {% do whctl_fail('it added changes that it already had. Each of its reads of a change log needs '
            ~ '`_batch_id > (select max(_batch_id) from {{ this }})` when is_incremental().') %}
    {% endif %}
{% endmacro %}
