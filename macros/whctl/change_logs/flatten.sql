{#- In: a change log, and the logs it looks up. Out: one log with all their columns, that changes when any of them does.
    Each lookup is {'to': model, 'on': columns so far, 'key': its own columns if named otherwise}, and may choose its
    'columns', and give them a 'prefix' or 'rename' them. With 'dated', a row's first state reaches back to that lookup's first. -#}
{% macro flatten(staging, key, lookups) %}
    {% set inputs = [{'model': staging, 'key': whctl_list(key)}] %}
    {% for lookup in ([lookups] if lookups is mapping else lookups) %}
        {% do whctl_require_keys(lookup, 'a lookup', required=['to', 'on'], optional=['key', 'columns', 'prefix', 'rename', 'dated']) %}
        {% do inputs.append({
            'model': lookup.to, 'on': whctl_list(lookup.on), 'key': whctl_list(lookup.get('key', lookup.on)),
            'columns': lookup.get('columns'), 'prefix': lookup.get('prefix', ''), 'rename': lookup.get('rename', {}), 'is_header': false,
        }) %}
        {% if lookup.get('dated') %}{% do inputs[-1].update({'dated': true}) %}{% endif %}
    {% endfor %}
    {{ return(whctl_join_changes(inputs)) }}
{% endmacro %}
