{#- Joins change logs in time. The first input gives the rows; each other one adds its columns to them.
    A row joins to each looked-up state whose period overlaps its own. A first state covers all earlier time, unless the
    lookup is optional or dated. -#}
{% macro whctl_join_changes(inputs) %}
    {% set star = {'kind': 'log', 'made_by': 'join', 'key': inputs[0].key, 'inputs': inputs} %}
    {% do config(materialized='whctl_log', meta={'whctl_star': star}) %}
    {% set relations = whctl_refs(inputs | map(attribute='model')) %}
    {{ return(whctl_generated(whctl_join_query(star), star) if whctl_are_built(relations) else 'select * from ' ~ relations[0]) }}
{% endmacro %}

{% macro whctl_join_query(star, only=none) %}
    {% set first, lookups = star.inputs[0], star.inputs[1:] %}
    {% set input = whctl_ref(first.model) %}
    {% set columns = whctl_log_columns(input) %}
    {% set key = whctl_pick(first.key, columns, 'the key of ' ~ first.model) %}
    {% set rows = input if star.inputs[-1].is_header else whctl_with_deleted_members(input, whctl_node(first.model).unique_id, key) %}
    {% set names = [whctl_cte_name(first.model, 'changes')] %}
    {% set ctes = [whctl_cte(names[0], whctl_changes(rows, key, columns, only=only))] %}
    {% for lookup in lookups %}
        {% set own_columns = whctl_log_columns(whctl_ref(lookup.model)) %}
        {% set own_key = whctl_pick(lookup.key, own_columns, 'the key of ' ~ lookup.model) %}
        {% set on = whctl_pick(lookup.on, columns, '`on` for ' ~ lookup.model) %}
        {% if on | length != own_key | length %}{% do whctl_fail('`on` needs one column for each in the key of ' ~ lookup.model ~ '.') %}{% endif %}
        {% do whctl_require_alike(on, columns, own_key, own_columns, lookup.model) %}
        {% set join = dict(lookup, on=on, key=own_key, added=whctl_added_columns(lookup, own_columns | reject('in', own_key) | list, columns | list)) %}
        {% do join.update({'may_be_missing': lookup.get('dated') or lookup.get('optional')}) %}
        {% do join.update({'extracts': whctl_extracts_of(first.model) if whctl_resolves_a_code(join) else none}) %}
        {% if lookup.get('dated') %}
            {% set extended = whctl_cte_name(lookup.model, 'from_start', names) %}
            {% do ctes.append(whctl_cte(extended, whctl_from_first_lookup(join, names[-1], key, columns))) %}
            {% do names.append(extended) %}
        {% endif %}
        {% set so_far, periods, joined = names[-1], whctl_cte_name(lookup.model, 'periods', names), whctl_cte_name(lookup.model, 'joined', names) %}
        {% do names.extend([periods, joined]) %}
        {% do ctes.append(whctl_cte(periods, whctl_lookup_periods(join, so_far))) %}
        {% do ctes.append(whctl_cte(joined, whctl_join_periods(join, so_far, periods, key, columns))) %}
        {% for column, name in join.added.items() %}{% do columns.update({name: own_columns[column]}) %}{% endfor %}
    {% endfor %}
    {{ return(whctl_with(ctes, 'select * from ' ~ names[-1])) }}
{% endmacro %}

{#- A query of the CTE `so_far`, in which a row's first state starts on 1900-01-01 if the lookup has earlier states for it. -#}
{% macro whctl_from_first_lookup(join, so_far, key, columns) -%}
select
    {{ whctl_lines(whctl_each(columns, 'base')) }},
    base._op,
    case
        when base._place = 1 and base._op = 'upsert' and lookup._first <= base._changed_at then {{ whctl_earliest() }}
        else base._changed_at
    end as _changed_at
from (
    select
        *,
        row_number() over (partition by {{ whctl_names(key) }} order by _changed_at) as _place
    from {{ so_far }}
) as base
left join (
    select {{ whctl_names(join.key) }}, min(_changed_at) as _first
    from {{ whctl_brackets(whctl_looked_up_changes(join, so_far), 1) }} as changes
    where _op = 'upsert'
    group by {{ whctl_names(join.key) }}
) as lookup
    on {{ whctl_same(join.on, 'base', 'lookup', join.key, '=') }}
{%- endmacro %}

{#- A query of the changes of the looked-up rows that the CTE `so_far` refers to. -#}
{% macro whctl_looked_up_changes(join, so_far) %}
    {% set is_wanted = 'exists (select 1 from ' ~ so_far ~ ' where ' ~ whctl_same(join.on, so_far, 'source', join.key, '=') ~ ')' %}
    {{ return(whctl_changes(whctl_ref(join.model), join.key, join.key + join.added | list, only=is_wanted)) }}
{% endmacro %}

{#- A query of each state of those rows, with the period in which it holds. -#}
{% macro whctl_lookup_periods(join, so_far) -%}
{%- set changes = whctl_looked_up_changes(join, so_far) -%}
select
    *,
    case when row_number() over by_time = 1 then {{ whctl_before_all_time() }} else _changed_at end as _from,
    coalesce(lead(_changed_at) over by_time, {{ whctl_end_of_time() }}) as _until
from {{ whctl_brackets(whctl_missing_at_first(join, changes) if join.may_be_missing else changes) }} as changes
{%- if not (join.is_header or join.may_be_missing) %}
-- A deleted row keeps its last values for whatever still refers to it. Only a row never seen live has them in its delete.
where _op = 'upsert' or not exists (
    select 1 from {{ whctl_ref(join.model) }} as live where live._op = 'upsert' and {{ whctl_same(join.key, 'live', 'changes') }}
)
{%- endif %}
window by_time as (partition by {{ whctl_names(join.key) }} order by _changed_at)
{%- endmacro %}

{#- Puts a delete before the changes of each row that is known to have been missing until its first. -#}
{% macro whctl_missing_at_first(join, changes) -%}
{%- set since = none if join.get('dated') else whctl_first_loaded(whctl_node(join.model).unique_id) -%}
with changes as (
    {{ whctl_indent(changes) }}
)

select * from changes

union all

select
    {{ whctl_lines(whctl_each(join.key + join.added | list)) }},
    'delete' as _op,
    {{ whctl_before_all_time() }} as _changed_at
from (
    select
        *,
        row_number() over (partition by {{ whctl_names(join.key) }} order by _changed_at) as _place
    from changes
) as numbered
{{- whctl_where(['_place = 1', since and '_changed_at > ' ~ since]) }}
{%- endmacro %}

{% macro whctl_join_periods(join, so_far, periods, key, columns) -%}
select
    {{ whctl_lines(whctl_each(columns, 'base')) }},
    {%- for column, name in join.added.items() %}
    {%- set value = 'lookup.' ~ whctl_name(column) %}
    {{ "case when lookup._op = 'upsert' then " ~ value ~ ' end' if join.may_be_missing else value }} as {{ whctl_name(name) }},
    {%- endfor %}
    {{ "case when lookup._op = 'delete' then 'delete' else base._op end as _op" if join.is_header else 'base._op' }},
    case when lookup._from > base._changed_at then lookup._from else base._changed_at end as _changed_at
from (
    select
        *,
        coalesce(lead(_changed_at) over (partition by {{ whctl_names(key) }} order by _changed_at), {{ whctl_end_of_time() }}) as _until
        {%- if join.extracts %},
        lead(_op) over (partition by {{ whctl_names(key) }} order by _changed_at) as _next_op
        {%- endif %}
    from {{ so_far }}
) as base
{%- if join.extracts %}
-- A row that an extract lacks went at some time since the one before. It does not follow a code that moved in that time.
left join {{ whctl_brackets(join.extracts) }} as extracts
    on extracts._taken_at = base._until and base._next_op = 'delete'
{%- endif %}
left join {{ periods }} as lookup
    on {{ whctl_same(join.on, 'base', 'lookup', join.key, '=') }}
    and lookup._until > base._changed_at
    and (lookup._from <= base._changed_at or (base._op = 'upsert' and lookup._from < base._until
        {{- ' and lookup._from <= coalesce(extracts._before, base._until)' if join.extracts }}))
{%- endmacro %}

{#- Whether a lookup finds the key of the row that has a code, which can pass from one row to another. -#}
{% macro whctl_resolves_a_code(join) %}
    {% set star = whctl_star(whctl_node(join.model)) %}
    {{ return(star.made_by == 'rekeyed' and not join.may_be_missing and star.inputs[0].key | select('in', join.added) | list | length > 0) }}
{% endmacro %}

{#- A query of when each full extract of a model's source table was taken, and when the one before it was. None without such a table. -#}
{% macro whctl_extracts_of(name) %}
    {% set source = whctl_source_behind(whctl_node(name).unique_id) %}
    {% if not source or whctl_is_unit_test() %}{{ return(none) }}{% endif %}
    {% set query -%}
select as_of as _taken_at, min_by(earlier, batch_id) as _before
from (
    select batch_id, as_of, lag(as_of) over (order by batch_id) as earlier
    from {{ whctl_landed('_whctl', 'batches') }}
    where table_id = {{ whctl_text((source.source_name ~ '.' ~ source.name) | lower) }} and is_full
) as batches
group by as_of
    {%- endset %}
    {{ return(query) }}
{% endmacro %}

{#- Returns each column that an input adds, with its name in the result. A change timestamp whose name is taken is left
    out. -#}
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
