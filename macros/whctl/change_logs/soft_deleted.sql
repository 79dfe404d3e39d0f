{#- Handles a row that `deleted_when` had already marked when it was first seen. It lands as a delete alone, yet it was
    a member until then, and earlier facts refer to it. -#}

{#- In: a change log of members. Out: the same, where each such row also has an upsert, dated 1900-01-01. -#}
{% macro whctl_with_deleted_members(relation, unique_id, key) -%}
    {%- set sources = whctl_soft_deleting(unique_id) -%}
    {%- if not sources %}{{ return(relation) }}{% endif -%}
    {%- set columns = whctl_lines(whctl_each(whctl_log_columns(relation)), 2) -%}
(
    select
        {{ columns }},
        _op,
        _changed_at,
        _batch_id,
        _seq
    from {{ relation }} as changes

    union all

    select
        {{ columns }},
        'upsert' as _op,
        {{ whctl_earliest() }} as _changed_at,
        _batch_id,
        _seq
    from {{ whctl_brackets(whctl_first_changes(relation, key), 1) }} as firsts
    where _op = 'delete' and _changed_at > {{ whctl_earliest() }} and exists (
        -- Staging may have left out an earlier change, so it must be the first at the source too.
        select 1
        from (
            {%- for source in sources %}
            {%- if not loop.first %}
            union all
            {%- endif %}
            select _batch_id, _seq
            from {{ whctl_brackets(whctl_first_changes(whctl_relation(source), whctl_key_of(source)), 3) }} as landed
            {%- endfor %}
        ) as landed
        where landed._batch_id = firsts._batch_id and landed._seq = firsts._seq
    )
)
{%- endmacro %}

{#- Returns the source tables with `deleted_when` whose landed rows this model passes on. -#}
{% macro whctl_soft_deleting(unique_id) %}
    {% set found = [] %}
    {% for origin in whctl_numbering_origins(unique_id) if whctl_settings(origin).deleted_when and not whctl_is_unit_test() %}
        {% do found.append(origin) %}
    {% endfor %}
    {{ return(found) }}
{% endmacro %}

{#- Each key's first change, unless another at the same instant replaced it. -#}
{% macro whctl_first_changes(relation, key) -%}
select *
from (
    select
        *,
        row_number() over (partition by {{ whctl_names(key) }} order by _changed_at, _seq) as _position,
        count(*) over (partition by {{ whctl_names(key) }}, _changed_at) as _at_once
    from {{ relation }} as changes
) as ordered
where _position = 1 and _at_once = 1
{%- endmacro %}

{#- Drops those added upserts where several records make one member and the member has any real upsert. Otherwise a
    duplicate that was deleted long ago would stand for the member in all its earlier facts. -#}
{% macro whctl_without_deleted_duplicates(changes, member) -%}
select *
from (
    select
        *,
        bool_or(_op = 'upsert' and _changed_at <> {{ whctl_earliest() }}) over (partition by {{ whctl_names(member) }}) as _was_seen_live
    from {{ whctl_brackets(changes, 1) }} as changes
) as marked
where _changed_at <> {{ whctl_earliest() }} or not _was_seen_live
{%- endmacro %}
