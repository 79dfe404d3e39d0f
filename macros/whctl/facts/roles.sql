{#- A role is one of a fact's keys: which dimension it points to, through which columns, and as of when. -#}
{% macro whctl_roles(star, columns) %}
    {% set roles = [] %}
    {% for name, given in star.dimensions.items() %}
        {% set role = whctl_dimension(given.to) %}
        {% set on = whctl_pick(given.on, columns, 'dimensions.' ~ name) %}
        {% if on | length != role.natural_key | length %}
            {% do whctl_fail('dimensions.' ~ name ~ ' must be `on` one column for each of ' ~ role.natural_key | join(', ') ~ '.') %}
        {% endif %}
        {% set at = given.get('at', star.occurred_at) %}
        {% set instant = 'coalesce(' ~ whctl_instant(at, columns, 'facts', 'end') ~ ', ' ~ whctl_before_all_time() ~ ')' if at else none %}
        {% do role.update({'name': name, 'on': on, 'instant': instant}) %}
        {% do roles.append(role) %}
    {% endfor %}
    {{ return(roles) }}
{% endmacro %}

{#- Joins `facts` to the one version that the role points to. A version serves from its start to the next one's, so it
    also covers a gap after it, and the first serves all earlier time. With no instant, the last one serves. -#}
{% macro whctl_join_member(role, alias) -%}
left join (
    select
        {{ whctl_name(role.key) }} as _key,
        {{ whctl_names(role.natural_key) }},
        case when row_number() over by_time > 1 then valid_from end as _from,
        lead(valid_from) over by_time as _until
    from {{ role.relation }}
    where {{ whctl_name(role.key) }} <> -1
    window by_time as (partition by {{ whctl_names(role.natural_key) }} order by valid_from)
) as {{ alias }}
    on {{ whctl_same(role.on, 'facts', alias, role.natural_key, '=') }}
    {%- if role.instant %}
    and ({{ alias }}._from is null or {{ alias }}._from <= {{ role.instant }})
    and ({{ alias }}._until is null or {{ alias }}._until > {{ role.instant }})
    {%- else %}
    and {{ alias }}._until is null
    {%- endif %}
{%- endmacro %}

{#- The rows of a fact whose key for this role is not the one that the dimension now calls for. -#}
{% macro whctl_miskeyed(relation, role) -%}
    select facts.*
    from {{ relation }} as facts
    {{ whctl_join_member(role, 'member') }}
    where facts.{{ whctl_name(role.name) }} is distinct from coalesce(member._key, -1)
{%- endmacro %}
