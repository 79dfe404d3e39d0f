{#- Joins change logs in time. The first input gives the rows; each other one adds its columns to them.
    A row and a looked-up state meet wherever their periods overlap, and a first state covers all earlier time. -#}
{% macro whctl_join_changes(inputs) %}
{%- do config(materialized='whctl_log', meta={'whctl_star': {'kind': 'log', 'key': inputs[0].key, 'inputs': inputs}}) -%}
{%- set relations = whctl_refs(inputs | map(attribute='model')) -%}
{%- if not whctl_are_built(relations) %}{{ return('select * from ' ~ relations[0]) }}{% endif -%}
{%- set types = whctl_log_columns(relations[0]) -%}
{%- set columns = types | list -%}
{%- set key = whctl_pick(inputs[0].key, columns, 'the key of ' ~ inputs[0].model) -%}

{%- call whctl_generated() %}
with joined_0 as (
    {{ whctl_changes(relations[0] if inputs[-1].is_header else whctl_with_deleted_members(relations[0], whctl_node(inputs[0].model).unique_id, key), key, columns) }}
)

{%- for input in inputs[1:] %}
{%- set so_far = 'joined_' ~ loop.index0 %}
{%- set own_columns = whctl_log_columns(relations[loop.index]) %}
{%- set own_key = whctl_pick(input.key, own_columns, 'the key of ' ~ input.model) %}
{%- set on = whctl_pick(input.on, columns, '`on` for ' ~ input.model) %}
{%- if on | length != own_key | length %}{% do whctl_fail('`on` needs one column for each in the key of ' ~ input.model ~ '.') %}{% endif %}
{%- do whctl_require_alike(on, types, own_key, own_columns, input.model) %}
{%- set added = whctl_added_columns(input, own_columns | reject('in', own_key) | list, columns) %},

lookup_{{ loop.index }} as (
    select
        *,
        case when row_number() over by_time = 1 then {{ whctl_before_all_time() }} else _changed_at end as _from,
        coalesce(lead(_changed_at) over by_time, {{ whctl_end_of_time() }}) as _until
    from (
        {{ whctl_changes(relations[loop.index], own_key, own_key + added | list, only=
            'exists (select 1 from ' ~ so_far ~ ' where ' ~ whctl_same(on, so_far, 'source', own_key, '=') ~ ')') }}
    ) as changes
    {%- if not input.is_header %}
    -- A deleted row keeps its last values for whatever still refers to it. Only a row never seen live has them in its delete.
    where _op = 'upsert' or not exists (
        select 1 from {{ relations[loop.index] }} as live where live._op = 'upsert' and {{ whctl_same(own_key, 'live', 'changes') }}
    )
    {%- endif %}
    window by_time as (partition by {{ whctl_names(own_key) }} order by _changed_at)
),

joined_{{ loop.index }} as (
    select
        {{ whctl_names(columns, 'base') }},
        {%- for column, name in added.items() %}
        lookup.{{ whctl_name(column) }} as {{ whctl_name(name) }},
        {%- endfor %}
        {{ "case when lookup._op = 'delete' then 'delete' else base._op end" if input.is_header else 'base._op' }} as _op,
        case when lookup._from > base._changed_at then lookup._from else base._changed_at end as _changed_at
    from (
        select
            *,
            coalesce(lead(_changed_at) over (partition by {{ whctl_names(key) }} order by _changed_at), {{ whctl_end_of_time() }}) as _until
        from {{ so_far }}
    ) as base
    left join lookup_{{ loop.index }} as lookup
        on {{ whctl_same(on, 'base', 'lookup', own_key, '=') }}
        and lookup._until > base._changed_at
        and (lookup._from <= base._changed_at or (base._op = 'upsert' and lookup._from < base._until))
)
{%- do columns.extend(added.values()) %}
{%- for column, name in added.items() %}{% do types.update({name: own_columns[column]}) %}{% endfor %}
{%- endfor %}

select * from joined_{{ inputs | length - 1 }}
{%- endcall %}
{% endmacro %}

{#- Each column that an input adds, with its name in the result. A stamp whose name is taken is left out. -#}
{% macro whctl_added_columns(input, own_columns, columns) %}
    {% set taken = columns | map('lower') | list %}
    {% set dispensable = whctl_stamps(whctl_node(input.model).unique_id) %}
    {% set added = {} %}
    {% for column in (own_columns if input.columns is none else whctl_pick(input.columns, own_columns, '`columns` of ' ~ input.model)) %}
        {% set name = input.rename.get(column, input.prefix ~ column) %}
        {% if column != '_row_id' and not (name | lower in taken and column | lower in dispensable) %}{% do added.update({column: name}) %}{% endif %}
    {% endfor %}
    {% do whctl_require_distinct(columns + added.values() | list, 'Give ' ~ input.model ~ ' a `prefix`, or `rename` or leave out the column.') %}
    {{ return(added) }}
{% endmacro %}
