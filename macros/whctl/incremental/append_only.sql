{#- What lets a build, and its tests, look only at what is new. -#}

{#- True when the warehouse is the one that `whctl refresh` last published, the code is the same and has no hooks, and nothing
    but new batches has been written to the landing. Under plain dbt it never is. -#}
{% macro whctl_is_append_only() %}
    {{ return(execute and whctl_inspector().is_append_only) }}
{% endmacro %}

{#- A token that stays the same for as long as an input can only gain rows, or none if that cannot be told. It takes
    staging that turns each row of one log into its own rows, whatever the other rows and the clock say. -#}
{% macro whctl_append_token(input) %}
    {% set origins = whctl_origins(input.unique_id).values() | list %}
    {% if origins | length != 1 %}{{ return(none) }}{% endif %}
    {% set origin = origins[0] %}
    {% set staging = 'none' if origin.unique_id == input.unique_id else whctl_inspector().row_wise(input.unique_id) %}
    {% set history = staging and ('landed' if origin.resource_type == 'source' else whctl_progress(origin.unique_id).get('history')) %}
    {{ return(history ~ ' ' ~ staging if history else none) }}
{% endmacro %}

{#- A log that the kit makes keeps its `history` while it only gains rows, in later batches. -#}
{% macro whctl_note_history(plan, has_only_grown) %}
    {% do plan.state.update({'history': plan.before.history if has_only_grown and plan.before.history else invocation_id}) %}
{% endmacro %}

{#- Keeps the keys that a build recomputed, for the model's test. -#}
{% macro whctl_keep_changed(plan, query) %}
    {% set changed = whctl_kept(model.unique_id, 'changed') %}
    {% do whctl_run('create or replace table ' ~ changed ~ ' as\n' ~ query) %}
    {% do plan.state.update({'keeps_changed': true}) %}
    {{ return(changed) }}
{% endmacro %}

{#- A hook may write to any row. -#}
{% macro whctl_has_hooks() %}
    {{ return((model.config['pre-hook'] + model.config['post-hook']) | length > 0) }}
{% endmacro %}

{#- The keys that a model's test must look at, or none for all. The others passed it before, and have not been touched.
    That is not known of a test that lets some failures through. -#}
{% macro whctl_untested(node, progress) %}
    {% set is_strict = model.config.severity | upper == 'ERROR' and model.config.error_if == '!= 0' %}
    {{ return(whctl_kept(node.unique_id, 'changed') if whctl_is_append_only() and is_strict and progress.built_in == invocation_id and progress.keeps_changed else none) }}
{% endmacro %}
