{#- A kit model compiles to the query that computes all of it. Its materialization narrows that to the changed keys. -#}

{% macro whctl_all_keys() %}
    {{ return('true /* whctl: narrowed to the changed keys in an incremental run */') }}
{% endmacro %}

{% macro whctl_is_changed(key, changed, of) -%}
    exists (select 1 from {{ changed }} as _changed where {{ whctl_same(key, '_changed', of) }})
{%- endmacro %}

{% macro whctl_narrow(query, key, changed) %}
    {{ return(query | replace(whctl_all_keys(), whctl_is_changed(key, changed, 'source'))) }}
{% endmacro %}

{% macro whctl_generated() -%}
-- whctl: begin
{{ caller() | trim }}
-- whctl: end
{%- endmacro %}

{#- Whether the model is the macro's query alone. SQL around it may mix keys, and so cannot be narrowed. -#}
{% macro whctl_is_bare(query) %}
    {% set around = modules.re.sub('(?s)-- whctl: begin.*-- whctl: end', '', query) %}
    {{ return(not modules.re.sub('(?s)--[^\n]*|/\\*.*?\\*/', '', around) | trim) }}
{% endmacro %}

{% macro whctl_new_keys(input, key, since) -%}
    select distinct {{ whctl_names(key) }} from {{ input }} where _batch_id > {{ since }}
{%- endmacro %}
