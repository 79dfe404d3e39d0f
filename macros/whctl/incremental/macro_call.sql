{#- A kit model compiles to the query that computes all of it. To compute less, its materialization calls the same query macro
    again, with a filter. It can do that only if the model is the macro's query alone, since SQL around it may mix keys. -#}

{#- Returns a macro's query, and notes it for the materialization. `summaries` are for whctl_diff_summaries.
    The `star` is noted as it is now, since while dbt parses, a ref() in an argument does not give its model. -#}
{% macro whctl_generated(query, star=none, summaries=[]) %}
    {% if execute %}{% do whctl_macro_calls().update({query | trim: {'star': star, 'summaries': summaries}}) %}{% endif %}
    {{ return(query | trim) }}
{% endmacro %}

{#- What was noted while this model was compiled, by query. -#}
{% macro whctl_macro_calls() %}
    {{ return(whctl_notes('macro calls of ' ~ model.unique_id)) }}
{% endmacro %}

{#- The model's call of its macro: the `star`, the `summaries`, and whether the model `is_bare` of other SQL. -#}
{% macro whctl_macro_call() %}
    {% set calls = whctl_macro_calls() %}
    {% if not calls %}{% do whctl_fail('its materialization is the kit\'s, so it must call the macro that goes with that.') %}{% endif %}
    {{ return(dict(calls.values() | first, is_bare=whctl_inspector().is_bare(sql, calls | list))) }}
{% endmacro %}
