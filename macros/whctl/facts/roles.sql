{#- A role is one key of a table: which dimension it points to, through which columns, and as of when.
    With `via`, those columns are on the version that another of its keys points to. -#}

{% macro whctl_role_refs(dimensions) %}
    {% for name, role in dimensions.items() %}
        {% do whctl_require_keys(role, name, required=['to'], optional=['on', 'at', 'via', 'source']) %}
    {% endfor %}
    {{ return(whctl_refs(dimensions.values() | map(attribute='to'))) }}
{% endmacro %}

{#- Resolves the declared `dimensions` into roles. `instant` is the SQL of the time to look up at, for a role with no
    `at` or `occurred_at`. With `is_end`, as with a date, the lookup is at the moment just before it. -#}
{% macro whctl_roles(dimensions, columns, occurred_at=none, instant=none, is_end=false) %}
    {% set roles = [] %}
    {% for name, given in dimensions.items() %}
        {% set role = whctl_members(given) %}
        {% set via = roles | selectattr('name', '==', given.via) | first if given.via else none %}
        {% if given.via and not (via and whctl_star(whctl_node(via.to)).kind == 'dimension') %}
            {% do whctl_fail(name ~ ': `via` must name a key declared before it, into a dimension().') %}
        {% endif %}
        {% set types = whctl_columns(whctl_relation(whctl_node(via.to))) if via else columns %}
        {% set on = whctl_pick(given.get('on', role.natural_key), types, name) %}
        {% if on | length != role.natural_key | length %}
            {% do whctl_fail(name ~ ' must be `on` one column for each of ' ~ role.natural_key | join(', ') ~ '.') %}
        {% endif %}
        {% do whctl_require_alike(on, types, role.natural_key, role.types, given.to) %}
        {% set at = given.get('at', occurred_at) %}
        {% do role.update({'name': name, 'to': given.to, 'on': on, 'via': via, 'at': at, 'alias': whctl_cte_name(name, 'versions'), 'instant':
            'coalesce(' ~ whctl_instant(at, columns, 'facts', 'end') ~ ', ' ~ whctl_before_all_time() ~ ')' if at else instant}) %}
        {% do role.update({'is_end': columns[whctl_moment(at, columns)] == 'date' if at else is_end}) %}
        {% if not role.instant %}{% do role.update({'instant': whctl_next_version(role), 'is_end': true}) %}{% endif %}
        {% do roles.append(role) %}
    {% endfor %}
    {{ return(roles) }}
{% endmacro %}

{#- Returns the start of the first version that is dated in the future, or none. What is in force just before that is in
    force now. -#}
{% macro whctl_next_version(role) %}
    {% set known = whctl_notes('next versions') %}
    {% if role.snapshot and role.to not in known %}
        {% do known.update({role.to: whctl_next_change('(' ~ whctl_members({'to': role.to}).members ~ ') as members', ['_valid_from'])}) %}
    {% endif %}
    {{ return(known.get(role.to)) }}
{% endmacro %}

{#- The CTEs that whctl_join_member reads for these roles. -#}
{% macro whctl_role_ctes(roles) %}
    {% set ctes = [] %}
    {% for role in roles %}
        {% if role.via %}
            {% set node = whctl_node(role.via.to) %}
            {% set columns = [whctl_name(whctl_star(node).key) ~ ' as _via_key'] %}
            {% for column in whctl_each(role.on) %}{% do columns.append(column ~ ' as _via_' ~ loop.index) %}{% endfor %}
            {% do ctes.append(whctl_cte(whctl_cte_name(role.name, 'via'), 'select\n    ' ~ whctl_lines(columns) ~ '\nfrom ' ~ whctl_relation(node))) %}
        {% endif %}
        {% do ctes.append(whctl_cte(role.alias, whctl_serving(role))) %}
    {% endfor %}
    {{ return(ctes) }}
{% endmacro %}

{#- Joins `facts` to the one version that the role points to. With no instant, that is the last. -#}
{% macro whctl_join_member(role, is_stored=false) -%}
{%- set alias, via = role.alias, role.via and whctl_cte_name(role.name, 'via') -%}
{%- if via -%}
left join {{ via }}
    on {{ via }}._via_key = {{ 'facts.' ~ whctl_name(role.via.name) if is_stored else role.via.alias ~ '._key' }}
{% endif -%}
left join {{ alias }}
    {%- set on = role.slots | map('replace', '_natural_', '_via_') | list if via else role.on %}
    on {{ whctl_same(on, via or 'facts', alias, role.slots, role.operator) }}
    {%- if role.instant %}
    and ({{ alias }}._from is null or {{ alias }}._from {{ '<' if role.is_end else '<=' }} {{ whctl_indent(role.instant) }})
    and ({{ alias }}._until is null or {{ alias }}._until {{ '>=' if role.is_end else '>' }} {{ whctl_indent(role.instant) }})
    {%- else %}
    and {{ alias }}._until is null
    {%- endif %}
{%- endmacro %}

{#- A query of each version with the period in which facts point to it: from its start to the next one's, so it also
    covers a gap after it. The first covers all earlier time too. -#}
{% macro whctl_serving(role) -%}
select
    *,
    case when row_number() over by_time > 1 then _valid_from end as _from,
    lead(_valid_from) over by_time as _until
from {{ whctl_brackets(role.members) }} as members
window by_time as (partition by {{ whctl_names(role.slots) }} order by _valid_from)
{%- endmacro %}

{#- The rows of a table whose key for this role is not the one that the dimension now calls for. -#}
{% macro whctl_miskeyed(relation, role) -%}
{%- set query -%}
select facts.*
from {{ relation }} as facts
{{ whctl_join_member(role, is_stored=true) }}
where facts.{{ whctl_name(role.name) }} is distinct from coalesce({{ role.alias }}._key, -1)
{%- endset -%}
{{ return(whctl_with(whctl_role_ctes([role]), query)) }}
{%- endmacro %}
