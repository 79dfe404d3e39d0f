{#- In: a change log, and the logs it looks up. Out: one log with all their columns, that changes when any of them does.
    Each lookup is {'to': model, 'on': columns so far, 'key': its own columns if named otherwise, 'prefix': text}. -#}
{% macro flatten(staging, key, lookups) %}
    {% set inputs = [{'model': staging, 'key': whctl_list(key)}] %}
    {% for lookup in ([lookups] if lookups is mapping else lookups) %}
        {% do whctl_require_keys(lookup, 'a lookup', required=['to', 'on'], optional=['key', 'prefix']) %}
        {% do inputs.append({
            'model': lookup.to, 'on': whctl_list(lookup.on), 'key': whctl_list(lookup.get('key', lookup.on)),
            'prefix': lookup.get('prefix', ''), 'is_header': false,
        }) %}
    {% endfor %}
    {{ return(whctl_join_changes(inputs)) }}
{% endmacro %}
