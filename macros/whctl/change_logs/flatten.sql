{#- In: a change log, and the logs it looks up. Out: one log with all their columns, that changes when any of them does.
    Each lookup is {'to': model, 'on': columns so far, 'key': its own columns if named otherwise}, and may choose its
    'columns', and give them a 'prefix' or 'rename' them. An 'optional' one gives nulls while its row is missing.
    So does a 'dated' one, to before whose first state a row's own first reaches back. -#}
{% macro flatten(staging, key, lookups) %}
    {% set inputs = [{'model': staging, 'key': whctl_list(key)}] %}
    {% for lookup in ([lookups] if lookups is mapping else lookups) %}
        {% do whctl_require_keys(lookup, 'a lookup', required=['to', 'on'], optional=['key', 'columns', 'prefix', 'rename', 'optional', 'dated']) %}
        {% do inputs.append({
            'model': lookup.to, 'on': whctl_list(lookup.on), 'key': whctl_list(lookup.get('key', lookup.on)),
            'columns': lookup.get('columns'), 'prefix': lookup.get('prefix', ''), 'rename': lookup.get('rename', {}), 'is_header': false,
        }) %}
        {% for option in ['optional', 'dated'] if lookup.get(option) %}{% do inputs[-1].update({option: true}) %}{% endfor %}
    {% endfor %}
    {{ return(whctl_join_changes(inputs)) }}
{% endmacro %}
