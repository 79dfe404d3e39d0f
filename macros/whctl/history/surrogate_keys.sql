{#- In: recomputed versions. Out: the same with `dbt_scd_id`, the surrogate key. A version takes the first of:
    1. the key of the stored version that starts at the same time;
    2. the key of a stored version with the same values, whose start a late change has moved;
    3. the key of the placeholder that stood in for its member;
    4. a number that was never used.
    `earlier` is from whctl_earlier_keys. -#}
{% macro whctl_keyed_versions(versions, history, changed, earlier) %}
{%- set stored = whctl_columns(earlier.relation) if earlier.relation else {} -%}
{%- set agreeing = earlier.compared | select('in', stored) | list -%}
{%- set compared = (agreeing + history.type_2 | select('in', stored) | list) | unique | list -%}
with fresh as (
    select
        *,
        {{ whctl_key_text(history.key) }} as _member,
        row_number() over (order by dbt_valid_from, {{ whctl_names(history.key) }}) as _version
    from {{ versions }}
),

stored as (
    {%- if stored and earlier.key | reject('in', stored) | list == [] %}
    select *, {{ whctl_key_text(earlier.key) }} as _member
    from {{ earlier.relation }} as stored
    {{- whctl_where([whctl_is_changed(history.key, changed, 'stored')], 1) }}
    {%- else %}
    select *, cast(null as bigint) as dbt_scd_id from fresh where false
    {%- endif %}
),

same_start as (
    select fresh._version, stored.dbt_scd_id
    from fresh
    inner join stored on stored._member = fresh._member and stored.dbt_valid_from = fresh.dbt_valid_from
        {%- for column in whctl_each(agreeing) %}
        and cast(stored.{{ column }} as varchar) is not distinct from cast(fresh.{{ column }} as varchar)
        {%- endfor %}
),

overlapping as (
    select fresh._version, min_by(stored.dbt_scd_id, stored.dbt_valid_from) as dbt_scd_id
    from fresh
    inner join stored
        on stored._member = fresh._member
        and stored.dbt_valid_from < coalesce(fresh.dbt_valid_to, {{ whctl_end_of_time() }})
        and fresh.dbt_valid_from < coalesce(stored.dbt_valid_to, {{ whctl_end_of_time() }})
        {%- for column in whctl_each(compared) %}
        and cast(stored.{{ column }} as varchar) is not distinct from cast(fresh.{{ column }} as varchar)
        {%- endfor %}
    where fresh._version not in (select _version from same_start)
        and stored.dbt_scd_id not in (select dbt_scd_id from same_start)
    group by fresh._version
),

kept as (
    select * from same_start
    union all
    select min(_version), dbt_scd_id from overlapping group by dbt_scd_id
),

inferred as (
    select min(fresh._version) as _version, reserved.member_key as dbt_scd_id
    from fresh
    {{ whctl_join_reserved(model.name, history.key, 'fresh') }}
    where fresh._member not in (select _member from stored)
    group by reserved.member_key
),

known as (
    select * from kept
    union all
    select * from inferred
)

select
    cast(coalesce(
        known.dbt_scd_id,
        {{ earlier.last_key }} + row_number() over (partition by known.dbt_scd_id is null order by fresh._version)
    ) as bigint) as dbt_scd_id,
    {{ whctl_names(whctl_columns(versions), 'fresh') }}
from fresh
left join known on known._version = fresh._version
order by 1
{% endmacro %}

{#- The highest key that a snapshot, or a placeholder for one of its members, has ever had. -#}
{% macro whctl_last_key(name, table, progress) %}
    {% set query %}
        select coalesce(max(member_key), 0) from {{ whctl_reserved_keys() }} where owner = {{ whctl_text(name) }}
        {% if table %}
        union all
        select coalesce(max(dbt_scd_id), 0) from {{ table }}
        {% endif %}
    {% endset %}
    {{ return((whctl_run(query) | map('first') | map('int') | list + [progress.get('last_key', 0)]) | max) }}
{% endmacro %}
