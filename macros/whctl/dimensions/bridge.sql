{#- In: a snapshot of who belongs to which `group`. Out: a row for each member of each version of a group, with weights
    that sum to exactly 1. A group has a new version whenever its members, their weights or their own versions change.
    While it has no members, the unknown member has all its weight. `owner` is the change log of the rows that the groups
    belong to. With `latest`, a group has for all time the members that it has now.
    `weight` has 19 digits, since DuckDB multiplies two decimals of up to 18 in 64 bits, which a modest amount overflows. -#}
{% macro bridge(snapshot, key, group, member, weight=none, owner=none, owner_key=none, latest=false) %}
{%- set star = {'kind': 'bridge', 'snapshot': snapshot, 'key': key, 'group': whctl_list(group), 'dimensions': member, 'weight': weight} -%}
{%- do star.update({'owner': owner, 'owner_key': whctl_list(owner_key or group), 'latest': latest}) -%}
{%- do config(materialized='table', meta={'whctl_star': star}, pre_hook=['{{ whctl_number_groups() }}'], post_hook=['{{ whctl_record_star() }}']) -%}
{%- if member is not mapping or member | length != 1 %}{% do whctl_fail('`member` declares one key, as a fact\'s `dimensions` would.') %}{% endif -%}
{%- if not whctl_are_built(whctl_refs([snapshot] + whctl_list(owner)) + whctl_role_refs(member)) %}{{ return('select * from ' ~ whctl_ref(snapshot)) }}{% endif -%}
{%- set columns = whctl_columns(whctl_ref(snapshot)) -%}
{%- set group = whctl_pick(star.group, columns, 'group') -%}
{%- set role = whctl_roles(member, columns, instant='facts._starts')[0] -%}
{%- set share = 'coalesce(facts.' ~ whctl_name(whctl_pick(weight, columns, 'weight')[0]) ~ ', 0)' if weight else '1' -%}
{%- if whctl_is_unit_test() %}{% do whctl_number_groups(star) %}{% endif -%}
{%- set query %}
with group_versions as (
    {{ whctl_indent(whctl_group_versions(star)) }}
),

{{ whctl_role_ctes([role]) | join(',\n\n') }},

facts as (
    select
        {{ whctl_lines(whctl_each(star.group, 'group_versions') + whctl_each(columns | reject('in', group) | list, 'memberships'), 2) }},
        reserved.member_key as _group_key,
        group_versions.valid_from as _starts,
        group_versions.valid_to as _ends
    from group_versions
    {{ whctl_indent(whctl_join_reserved(model.name, star.group + ['valid_from'], 'group_versions')) }}
    left join {{ whctl_indent(whctl_memberships(star)) }} as memberships
        on {{ whctl_same(star.group, 'memberships', 'group_versions') }}
        and memberships.dbt_valid_from <= group_versions.valid_from
        and group_versions.valid_from < coalesce(memberships.dbt_valid_to, {{ whctl_end_of_time() }})
),

shares as (
    select
        facts._group_key,
        {{ whctl_lines(whctl_each(star.group, 'facts'), 2) }},
        facts._starts,
        facts._ends,
        coalesce({{ role.alias }}._key, -1) as _member_key,
        cast(sum({{ share }}) as double) as _share,
        count(*) as _members,
        min({{ whctl_key_text(role.on, 'facts') }}) as _member
    from facts
    {{ whctl_indent(whctl_join_member(role)) }}
    group by facts._group_key, {{ whctl_names(star.group, 'facts') }}, facts._starts, facts._ends, coalesce({{ role.alias }}._key, -1)
),

-- Each weight is the step between two rounded running shares, so no rounding is lost. With no shares, all are equal.
running as (
    select
        *,
        cast(coalesce(
            sum(_share) over so_far / nullif(sum(_share) over whole, 0),
            cast(sum(_members) over so_far as double) / sum(_members) over whole
        ) as decimal(10, 9)) as _running
    from shares
    window whole as (partition by _group_key), so_far as (partition by _group_key order by _member)
)

select
    _group_key as {{ whctl_name(key) }},
    _member_key as {{ whctl_name(role.name) }},
    cast(_running - coalesce(lag(_running) over (partition by _group_key order by _member), 0) as decimal(19, 9)) as weight,
    {{ whctl_lines(whctl_each(star.group)) }},
    _starts as valid_from,
    _ends as valid_to
from running

union all

select -1, -1, cast(1 as decimal(19, 9)), {{ 'null, ' * star.group | length }}{{ whctl_earliest() }}, {{ whctl_end_of_time() }}
{%- endset %}
{{- whctl_generated(query) }}
{% endmacro %}

{#- The snapshot's rows, as a relation. With `latest`, it has only the open ones, from 1900-01-01. If the owner was deleted,
    those that went with it count as open, for the facts that outlive it. A purge may take them a little earlier. -#}
{% macro whctl_memberships(star) -%}
{%- set history = whctl_relation(whctl_node(star.snapshot)) -%}
{%- if not star.latest %}{{ return(history) }}{% endif -%}
(
    select
        {{ whctl_lines(whctl_each(whctl_columns(history) | reject('in', ['dbt_valid_from', 'dbt_valid_to']) | list, 'memberships'), 2) }},
        {{ whctl_earliest() }} as dbt_valid_from,
        cast(null as timestamp(6)) as dbt_valid_to
    from (
        select
            *,
            max(coalesce(dbt_valid_to, {{ whctl_end_of_time() }})) over (partition by {{ whctl_names(star.group) }}) as _last_end
        from {{ history }}
    ) as memberships
    {%- if star.owner %}
    left join {{ whctl_brackets(whctl_latest(whctl_brackets(whctl_owner_changes(star)) ~ ' as changes', star.owner_key), 1) }} as owners
        on {{ whctl_same(star.group, 'memberships', 'owners', star.owner_key, '=') }} and owners._op = 'delete'
    {%- endif %}
    where memberships.dbt_valid_to is null
        {%- if star.owner %}
        or (memberships.dbt_valid_to = memberships._last_end and owners._changed_at <= memberships._last_end + interval '1' hour)
        {%- endif %}
)
{%- endmacro %}

{% macro whctl_owner_changes(star) %}
    {% set log = whctl_relation(whctl_node(star.owner)) %}
    {% set key = whctl_pick(star.owner_key, whctl_log_columns(log), 'owner_key') %}
    {% if key | length != star.group | length %}{% do whctl_fail('`owner_key` needs one column for each in `group`.') %}{% endif %}
    {{ return(whctl_changes(log, key, key)) }}
{% endmacro %}

{#- A query of each group's versions: the periods in which nothing about it changes. -#}
{% macro whctl_group_versions(star) %}
{%- set history = whctl_memberships(star) -%}
{%- set columns = whctl_columns(whctl_relation(whctl_node(star.snapshot))) -%}
{%- set group = whctl_pick(star.group, columns, 'group') -%}
{%- set role = whctl_roles(star.dimensions, columns)[0] -%}
select
    *,
    coalesce(lead(valid_from) over (partition by {{ whctl_names(group) }} order by valid_from), {{ whctl_end_of_time() }}) as valid_to
from (
    select {{ whctl_names(group) }}, dbt_valid_from as valid_from from {{ whctl_indent(history) }} as memberships
    union
    {%- if not star.latest %}
    select {{ whctl_names(group) }}, dbt_valid_to from {{ history }} where dbt_valid_to is not null
    union
    {%- endif %}
    {%- if star.owner and not star.latest %}
    -- An owner that was there before its first member had none until then.
    select {{ whctl_names(group, 'firsts') }}, min(owners._changed_at)
    from (select {{ whctl_names(group) }}, min(dbt_valid_from) as _first from {{ history }} group by {{ whctl_names(group) }}) as firsts
    inner join {{ whctl_brackets(whctl_owner_changes(star), 1) }} as owners
        on {{ whctl_same(group, 'firsts', 'owners', star.owner_key, '=') }} and owners._changed_at < firsts._first
    where firsts._first > {{ whctl_first_loaded(whctl_node(star.snapshot).depends_on.nodes[0]) }}
    group by {{ whctl_names(group, 'firsts') }}
    union
    {%- endif %}
    select {{ whctl_names(group, 'memberships') }}, members._valid_from
    from {{ whctl_indent(history) }} as memberships
    inner join (
        select
            *,
            row_number() over (partition by {{ whctl_names(role.slots) }} order by _valid_from) as _nth
        from {{ whctl_brackets(role.members, 2) }} as members
    ) as members
        on {{ whctl_same(role.on, 'memberships', 'members', role.slots, '=') }}
        and members._nth > 1
        and members._valid_from > memberships.dbt_valid_from
        and members._valid_from < coalesce(memberships.dbt_valid_to, {{ whctl_end_of_time() }})
) as moments
{% endmacro %}

{% macro whctl_number_groups(star=none) %}
    {% if star or whctl_is_building() %}
        {% set star = star or whctl_star(model) %}
        {% do whctl_number_rows(star, whctl_group_versions(star), star.group + ['valid_from']) %}
    {% endif %}
{% endmacro %}
