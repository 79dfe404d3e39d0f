{#- The members of a conformed dimension under one source's keys, for a role with `source`. When records are merged or
    split, these change, and so the facts are keyed again. -#}
{% macro whctl_members_by_source(name, members, source) %}
    {% set origins = whctl_origins_of(whctl_node(members.snapshot)).values() | list if members.snapshot else [] %}
    {% set match = whctl_match_behind(origins[0]) if origins | length == 1 else none %}
    {% if not match or members.slots | length != 1 %}
        {% do whctl_fail('`source` is for a dimension that is made from survivors() and keyed by its id, and ' ~ name ~ ' is not one.') %}
    {% endif %}
    {% set systems = whctl_systems(whctl_match_star(match)) %}
    {% set system = systems | selectattr('name', '==', source) | first %}
    {% if not system and source != 'any' %}
        {% do whctl_fail(match ~ ' has no source ' ~ source ~ '. Choose from: ' ~ systems | map(attribute='name') | join(', ') ~ ', or any.') %}
    {% endif %}
    {% set values, slots = [] if system else ['records.source', 'records.source_key'], [] %}
    {% for column in (system.key if system else []) %}
        {% set text = 'records.source_key' if loop.length == 1 else adapter.dispatch('whctl_key_part')('records.source_key', loop.index0) %}
        {% do values.append('cast(' ~ text ~ ' as ' ~ system.columns[column] ~ ')') %}
    {% endfor %}
    {% set query -%}
select
    conformed._key,
    conformed._valid_from
    {%- for value in values %}{% do slots.append('_natural_' ~ loop.index) %},
    {{ value }} as {{ slots[-1] }}
    {%- endfor %}
from {{ whctl_brackets(members.members) }} as conformed
inner join (
    select * from {{ whctl_relation(whctl_node(match)) }}{% if system %} where source = {{ whctl_text(source) }}{% endif %}
) as records on records.{{ whctl_name(whctl_match_star(match).id) }} = conformed._natural_1
    {%- endset %}
    {{ return({'members': query, 'snapshot': members.snapshot, 'natural_key': system.key if system else ['source', 'source_key'], 'slots': slots, 'operator': '=',
        'types': system.columns if system else {'source': 'varchar', 'source_key': 'varchar'}}) }}
{% endmacro %}

{#- The name of the match() whose survivors a log holds, perhaps after cleansing or flattening. -#}
{% macro whctl_match_behind(origin) %}
    {% set star = whctl_star(origin) %}
    {% if star.match or not star.inputs %}{{ return(star.match or none) }}{% endif %}
    {% set origins = whctl_origins(whctl_node(star.inputs[0].model).unique_id).values() | list %}
    {{ return(whctl_match_behind(origins[0]) if origins | length == 1 else none) }}
{% endmacro %}
