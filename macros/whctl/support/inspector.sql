{#- The kit's side of whctl.build.inspector, which reads users' SQL. -#}

{% macro whctl_inspector() %}
    {% set inspector = adapter.whctl().inspector %}
    {% do inspector.locate_sources(whctl_built_relation) %}
    {{ return(inspector) }}
{% endmacro %}

{#- Stops the build when the model misreads a change log, in its SQL or in a query that its Jinja ran. -#}
{% macro whctl_inspect_model() %}
    {% if flags.EMPTY %}{{ return(none) }}{% endif %}
    {% set columns = [] if whctl_star(model) or model.resource_type == 'snapshot' or model.language != 'sql' or model.config.materialized == 'table_function' else whctl_columns(this) %}
    {% set refusal = whctl_inspector().inspect_model(model.unique_id, model.compiled_code, whctl_macro_calls() | list, columns, whctl_is_log) %}
    {% if refusal %}{% do whctl_fail(refusal) %}{% endif %}
{% endmacro %}

{#- Every expression that a user gives to a kit macro passes through here, and comes back as it is. If it reads a table or the
    clock, old rows can come out otherwise, so the model is recomputed in full. One that `is_recomputed` at each build anyway
    need not cause that. -#}
{% macro whctl_own_sql(text, is_recomputed=false) %}
    {% if text and not is_recomputed and not whctl_dependencies(text).is_of_the_row_alone %}
        {% do whctl_notes('reads beyond its rows').update({model.unique_id: true}) %}
    {% elif text %}
        {% do whctl_dependencies(text) %}
    {% endif %}
    {{ return(text) }}
{% endmacro %}

{% macro whctl_reads_beyond_its_rows() %}
    {{ return(model.unique_id in whctl_notes('reads beyond its rows')) }}
{% endmacro %}

{% macro whctl_dependencies(text) %}
    {% if not whctl_is_building() or flags.EMPTY or model.resource_type not in ['model', 'snapshot'] %}{{ return({'is_of_the_row_alone': true}) }}{% endif %}
    {% set known = whctl_notes('expressions of ' ~ model.unique_id) %}
    {% if text not in known %}
        {% set found, refusal = whctl_inspector().inspect_expression(model.unique_id, text | string, whctl_is_log) %}
        {% if refusal %}{% do whctl_fail(refusal) %}{% endif %}
        {% do known.update({text: found}) %}
    {% endif %}
    {{ return(known[text]) }}
{% endmacro %}

{#- The first instant in these columns that is still to come, as SQL, or none. What is in force changes then, so a refresh
    will build again. Unlike the time itself, it leaves a model's SQL the same from one build to the next. -#}
{% macro whctl_next_change(rows, columns) %}
    {% set inspector, instants = whctl_inspector(), [] %}
    {% for column in columns %}
        {% do instants.append('cast(min(' ~ column ~ ') filter (where ' ~ column ~ " > timestamp '" ~ inspector.now ~ "' and "
            ~ column ~ ' < ' ~ whctl_end_of_time() ~ ') as varchar)') %}
    {% endfor %}
    {% set coming = whctl_run('select ' ~ instants | join(', ') ~ ' from ' ~ rows)[0] | select | sort | first %}
    {% if not coming %}{{ return(none) }}{% endif %}
    {% do inspector.note_stale_from(model.unique_id, coming) %}
    {{ return("timestamp '" ~ coming ~ "'") }}
{% endmacro %}
