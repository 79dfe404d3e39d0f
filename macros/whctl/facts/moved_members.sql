{#- Finds the stored facts whose keys are wrong now that a dimension has changed. For each key, a fact keeps a copy of the members that it was keyed by. -#}

{#- Records in the plan a checksum of each dimension's members. With `is_wanted`, returns a query of the stored rows
    with a wrong key, for each dimension that has changed or is reached through another. -#}
{% macro whctl_miskeyed_by_changes(star, plan, is_wanted) %}
    {% set checksums, moved, miskeyed = {}, {}, [] %}
    {% for name, role in star.dimensions.items() %}
        {% set found = whctl_members(role) %}
        {% set query = 'select ' ~ whctl_checksum(['_key', '_valid_from'] + found.slots) ~ ' from (' ~ found.members ~ ') as members' %}
        {% do checksums.update({name: whctl_run(query)[0][0]}) %}
        {% if role.via %}
            {% do moved.update({name: 'any'}) %}
        {% elif not is_wanted or checksums[name] != plan.before.members[name] %}
            {% do moved.update({name: whctl_moved_members(name, found, is_wanted)}) %}
        {% endif %}
    {% endfor %}
    {% for role in (whctl_roles(star.dimensions, whctl_columns(this), star.occurred_at) if is_wanted and moved else []) if role.name in moved %}
        {% do miskeyed.append(whctl_miskeyed(whctl_rows_of_moved(this, model, role, moved[role.name]), role)) %}
    {% endfor %}
    {% do plan.state.update({'members': checksums, 'moved': moved}) %}
    {{ return(miskeyed) }}
{% endmacro %}

{#- Stores the members whose versions differ from the fact's copy. Returns the instant from which a fact's key may be out of date.
    It returns 'always' if that may be so at any time, and 'any' if it is not even known which members changed. -#}
{% macro whctl_moved_members(name, found, is_wanted) %}
    {% set now = whctl_scratch('members', 'select _key, _from, ' ~ whctl_names(found.slots) ~ ' from (' ~ whctl_serving(found) ~ ') as serving') %}
    {% set differences = whctl_compare_with_kept(now, 'members.' ~ name, is_wanted) %}
    {% if not differences %}{{ return('any') }}{% endif %}
    {% set moved = whctl_kept(model.unique_id, 'moved.' ~ name) %}
    {% do whctl_run('create or replace table ' ~ moved ~ ' as select distinct ' ~ whctl_names(found.slots) ~ ' from ' ~ differences) %}
    {{ return(whctl_run('select cast(min(_from) as varchar) from ' ~ differences ~ ' having count(_from) = count(*)') | map('first') | first or 'always') }}
{% endmacro %}

{% macro whctl_rows_of_moved(relation, node, role, since) %}
    {%- if since == 'any' %}{{ return(relation) }}{% endif -%}
    (
        select * from {{ relation }} as facts
        where exists (
            select 1 from {{ whctl_kept(node.unique_id, 'moved.' ~ role.name) }} as moved
            where {{ whctl_same(role.on, 'facts', 'moved', role.slots, role.operator) }}
        )
        {#- The filter is on the bare column, so that older blocks of rows are skipped. Two days cover a date's end in
            any zone. #}
        {%- if role.at and since != 'always' %}
            and facts.{{ whctl_name(role.at) }} >= cast(cast('{{ since }}' as timestamp(6)) - interval '2' day as date)
        {%- endif %}
    )
{%- endmacro %}
