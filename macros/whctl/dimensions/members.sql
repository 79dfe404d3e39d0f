{#- Describes the members that a role can point to. For each kind of dimension, `members` is a query with `_key`,
    `_valid_from`, and the `natural_key` under the names in `slots`, which cannot clash with a user's columns. -#}
{% macro whctl_members(role) %}
    {% set name = role.to %}
    {% set node = whctl_node(name) %}
    {% set star, relation = whctl_star(node), whctl_relation(node) %}
    {% set key = 'dimension.' ~ whctl_name(star.key or '') %}
    {% if star.kind == 'dimension' %}
        {% set natural_key, of, valid_from = whctl_natural_key(star.snapshot), 'dimension', 'dimension.valid_from' %}
    {% elif star.kind == 'bridge' %}
        {% set natural_key, of, valid_from = star.group, 'dimension', 'dimension.valid_from' %}
    {% elif star.kind == 'junk' %}
        {% set natural_key, of, valid_from = star.columns, 'dimension', whctl_before_all_time() %}
    {% elif star.kind == 'mini' %}
        {% set natural_key, of, valid_from = whctl_natural_key(star.snapshot), 'history', 'history.dbt_valid_from' %}
    {% else %}
        {% do whctl_fail(name ~ ' is not a dimension or a bridge that the kit built, so it has no keys to look up.') %}
    {% endif %}
    {% set slots = [] %}
    {% set members -%}
select{{ ' distinct' if star.kind == 'bridge' }}
    {{ key }} as _key,
    {{ valid_from }} as _valid_from
    {%- for column in whctl_each(natural_key, of) %}{% do slots.append('_natural_' ~ loop.index) %},
    {{ column }} as {{ slots[-1] }}
    {%- endfor %}
from {{ relation }} as dimension
{%- if star.kind == 'mini' %}
inner join {{ whctl_relation(whctl_node(star.snapshot)) }} as history on {{ whctl_same(star.columns, 'history', 'dimension') }}
{%- endif %}
where {{ key }} <> -1
    {%- endset %}
    {% set found = {
        'members': members, 'natural_key': natural_key, 'slots': slots, 'snapshot': star.snapshot,
        'types': whctl_columns(whctl_relation(whctl_node(star.snapshot)) if star.kind == 'mini' else relation),
        'operator': 'is not distinct from' if star.kind == 'junk' else '=',
    } %}
    {{ return(whctl_members_by_source(name, found, role.source) if role.source else found) }}
{% endmacro %}

{% macro whctl_natural_key(snapshot) %}
    {% if whctl_node(snapshot).config.strategy != 'change_log' %}
        {% do whctl_fail('it takes a snapshot with `strategy: change_log`, and ' ~ snapshot ~ ' is not one.') %}
    {% endif %}
    {{ return(whctl_list(whctl_node(snapshot).config.unique_key)) }}
{% endmacro %}
