{#- In: a match(), and the rule by which each attribute survives. Out: a change log of whole members, by the durable id.
    At each instant, an attribute has the value of the live record that its rule prefers, and `<attribute>_source` says whose. -#}
{% macro survivors(match, attributes) %}
{%- set star = {'kind': 'log', 'match': match, 'attributes': [], 'provenance': {}} -%}
{%- for name, given in (attributes if attributes is mapping else {}.fromkeys(whctl_list(attributes), 'priority')).items() -%}
    {%- set rule = given if given is mapping else {'by': given} -%}
    {%- do whctl_require_keys(rule, 'the attribute ' ~ name, optional=['columns', 'by', 'order_by']) -%}
    {%- do star.attributes.append({
        'name': name, 'columns': whctl_list(rule.get('columns', name)), 'by': rule.get('by', 'priority'), 'order_by': rule.get('order_by'),
    }) -%}
    {%- do star.provenance.update({name ~ '_source': star.attributes[-1].columns}) -%}
{%- endfor -%}
{%- do config(materialized='whctl_log', meta={'whctl_star': star}) -%}
{%- if not whctl_are_built([whctl_ref(match)]) %}{{ return('select * from ' ~ whctl_ref(match)) }}{% endif -%}
{%- set records = 'select\n    ' ~ whctl_lines([whctl_name(whctl_match_star(match).id), 'source as _source', 'source_key as _source_key']) ~ '\nfrom ' ~ whctl_ref(match) -%}
{{ return(whctl_generated(whctl_survivors_query(star, records), star, [records])) }}
{% endmacro %}

{#- The query of the survivors' change log. `records` is the query of the cross-reference. -#}
{% macro whctl_survivors_query(star, records, only=none) %}
{%- set matched = whctl_match_star(star.match) -%}
{%- set systems, id, kept = whctl_systems(matched), whctl_name(matched.id), star.attributes | map(attribute='columns') | sum(start=[]) -%}
{%- do whctl_require_distinct([matched.id] + kept + star.provenance | list, 'Rename one of them.') -%}
{%- set columns = whctl_shared_columns(systems, kept, star.attributes | map(attribute='order_by') | select | list, '`attributes`') -%}
{%- set deleting = [] -%}
{%- for system in systems %}{% do deleting.extend(whctl_soft_deleting(system.node.unique_id)) %}{% endfor -%}
{%- set changes -%}
select
    records._id,
    changes.*
from record_changes as changes
inner join records on records._source = changes._source and records._source_key = changes._source_key
{%- endset -%}
with cross_reference as (
    {{ whctl_indent(records) }}
),

records as (
    select
        {{ id }} as _id,
        _source,
        _source_key
    from cross_reference as source
    {{- whctl_where([only], 1) }}
),

record_changes as (
    {%- for system in systems %}
    {%- set is_listed = whctl_source_key(system.key, 'source') ~ ' in (select _source_key from records where _source = ' ~ whctl_text(system.name) ~ ')' %}
    {%- if not loop.first %}

    union all
{% endif %}
    select
        {{ loop.index }} as _priority,
        own.*
    from {{ whctl_brackets(whctl_system_changes(system, columns, is_listed), 1) }} as own
    {%- endfor %}
),

changes as (
    {{ whctl_indent(whctl_without_deleted_duplicates(changes, ['_id']) if deleting else changes) }}
),

-- A record's update counts for an attribute only if it changed that attribute.
states as (
    select
        *,
        {%- for attribute in star.attributes %}
        max({{ whctl_cte_name('_' ~ attribute.name, 'stepped') }}) over by_time as {{ whctl_cte_name('_' ~ attribute.name, 'updated') }},
        {%- endfor %}
        lead(_changed_at) over by_time as _until
    from (
        select
            changes.*
            {%- for attribute in star.attributes %},
            case when _op = 'upsert' and (
                {%- for column in whctl_each(attribute.columns) %}
                {{ 'or ' if not loop.first }}{{ column }} is distinct from lag({{ column }}) over by_record
                {%- endfor %}
            ) then _changed_at end as {{ whctl_cte_name('_' ~ attribute.name, 'stepped') }}
            {%- endfor %}
        from changes
        window by_record as (partition by changes._source, changes._source_key, _op order by _changed_at)
    ) as steps
    window by_time as (partition by _source, _source_key order by _changed_at)
),

ranked as (
    select
        states.*,
        instants._at
        {%- for attribute in star.attributes %},
        row_number() over (
            partition by states._id, instants._at
            order by _op desc, {{ whctl_has_value(attribute) }} desc, {{ whctl_indent(whctl_preference(attribute, systems), 4) }}, _source_key
        ) as {{ whctl_cte_name('_' ~ attribute.name, 'rank') }}
        {%- endfor %}
    from (select distinct _id, _changed_at as _at from states) as instants
    inner join states on states._id = instants._id and states._changed_at <= instants._at and (states._until is null or states._until > instants._at)
)

select
    _id as {{ id }},
    {%- for attribute in star.attributes %}{% set wins = whctl_cte_name('_' ~ attribute.name, 'rank') ~ ' = 1' %}
    {%- for column in whctl_each(attribute.columns) %}
    max({{ column }}) filter (where {{ wins }}) as {{ column }},
    {%- endfor %}
    max(_source) filter (where {{ wins }} and {{ whctl_has_value(attribute) }}) as {{ whctl_name(attribute.name ~ '_source') }},
    {%- endfor %}
    case when bool_or(_op = 'upsert') then 'upsert' else 'delete' end as _op,
    _at as _changed_at
from ranked
group by _id, _at
{% endmacro %}

{% macro whctl_match_star(name) %}
    {% set star = whctl_star(whctl_node(name)) %}
    {{ return(star if star.kind == 'match' else whctl_fail(name ~ ' is not a cross-reference that match() built.')) }}
{% endmacro %}

{% macro whctl_has_value(attribute) -%}
    ({{ whctl_each(attribute.columns) | join(' is not null or ') }} is not null)
{%- endmacro %}

{#- The order in which records with a value are preferred. Sources that a list leaves out come after those in it. -#}
{% macro whctl_preference(attribute, systems) %}
    {% set latest, names = whctl_cte_name('_' ~ attribute.name, 'updated') ~ ' desc', systems | map(attribute='name') | list %}
    {% set order = [whctl_own_sql(attribute.order_by) ~ '\n'] if attribute.order_by else [] %}
    {% if attribute.by == 'latest' %}
        {% do order.append(latest) %}
    {% elif attribute.by != 'priority' %}
        {% for source in whctl_list(attribute.by) %}
            {% if source not in names %}
                {% do whctl_fail(attribute.name ~ ' survives by priority, latest, or a list of sources (' ~ names | join(', ') ~ '), not by '
                    ~ source ~ '. For SQL, write {\'order_by\': …}.') %}
            {% endif %}
            {% do order.append('_source = ' ~ whctl_text(source) ~ ' desc') %}
        {% endfor %}
    {% endif %}
    {{ return((order + ['_priority'] + ([] if latest in order else [latest])) | join(', ')) }}
{% endmacro %}

{#- The members that have gained or lost a record, or that have one with a new change. -#}
{% macro whctl_changed_members(star, records, since) %}
    {% set matched = whctl_match_star(star.match) %}
    select {{ whctl_name(matched.id) }} from {{ records.changed }}
    {%- for system in whctl_systems(matched) %}
    union
    select {{ whctl_name(matched.id) }} from {{ records.now }}
    where _source = {{ whctl_text(system.name) }}
        and _source_key in (select {{ whctl_source_key(system.key) }} from {{ system.relation }} where _batch_id > {{ since[loop.index0] }})
    {%- endfor %}
{% endmacro %}
