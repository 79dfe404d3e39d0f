{#- Conditions that confine a query to the keys that have changed. A macro that takes one as `only` applies it to `source`. -#}

{#- The condition that a row's key is among those in the relation `changed`. It is none if that is. -#}
{% macro whctl_is_changed(key, changed, of='source') %}
    {{ return('exists (select 1 from ' ~ changed ~ ' as _changed where ' ~ whctl_same(key, '_changed', of) ~ ')' if changed else none) }}
{% endmacro %}

{#- The condition that some change with a row's key, in that log, meets `only`. It is none if that is. -#}
{% macro whctl_ever_meets(log, key, only) %}
    {{ return(whctl_is_changed(key, '(select ' ~ whctl_names(key) ~ ' from ' ~ log ~ ' as source where ' ~ only ~ ')') if only else none) }}
{% endmacro %}

{% macro whctl_new_keys(input, key, since) -%}
    select distinct {{ whctl_names(key) }} from {{ input }} where _batch_id > {{ since }}
{%- endmacro %}
