{#- In: a change log, or ordinary rows. Out: the latest state of each live grain, with a key into each dimension and the calendar. -#}
{% macro fact(
    staging, grain, occurred_at=none, dimensions={}, dates={}, measures=[],
    where=none, keep_deleted=false, keep_superseded=false, times={}, core=none
) %}
{%- set star = {
    'type': 'transaction', 'staging': staging, 'grain': whctl_list(grain), 'occurred_at': occurred_at,
    'dimensions': dimensions, 'dates': dates, 'times': times, 'measures': whctl_measures(measures), 'core': core,
    'where': where, 'keep_deleted': keep_deleted, 'keep_superseded': keep_superseded,
} -%}
{%- if not whctl_declare_fact(star, [staging]) %}{{ return('select * from ' ~ whctl_ref(staging)) }}{% endif -%}
{%- set columns = whctl_own_columns(whctl_ref(staging)) -%}

{%- call whctl_generated() %}
with facts as (
    {{ whctl_fact_rows(whctl_ref(staging), columns, star) }}
)

{{ whctl_keyed_facts(star, columns) }}
{%- endcall %}
{% endmacro %}

{#- The states that belong in the fact. Most rows never change, and those need no putting in order. -#}
{% macro whctl_fact_rows(input, columns, star) -%}
    {%- set grain = whctl_pick(star.grain, columns, 'grain') or whctl_fail('grain needs at least one column.') -%}
    {%- if not whctl_has_log_columns(input) -%}
        {%- if star.keep_deleted or star.keep_superseded -%}
            {%- do whctl_fail('`keep_deleted` and `keep_superseded` need a change log, and ' ~ star.staging ~ ' has only its present rows.') -%}
        {%- endif -%}
        {{ return('select ' ~ whctl_names(columns) ~ ' from ' ~ input ~ ' as source where ' ~ whctl_ordinary_rows(star.staging, star.where).counted) }}
    {%- endif -%}
    {%- set dating = ', _changed_at, _until' if star.keep_superseded else '' -%}
    with repeated as (
        {{ whctl_repeated(input ~ ' as source', grain, whctl_all_keys() ~ ' and ' ~ whctl_may_repeat()) }}
    ),

    changes as (
        {{ whctl_fact_changes(input, columns, star, whctl_is_changed(grain, 'repeated', 'source')) }}
    )

    select {{ whctl_names(columns) }}{{ dating | replace('_until', 'cast(null as timestamp(6)) as _until') }}
    from {{ input }} as source
    left join (select true as _repeats{% for column in whctl_each(grain) %}, {{ column }} as _grain_{{ loop.index }}{% endfor %} from repeated) as repeated
        on {% for column in whctl_each(grain, 'source') %}{{ ' and ' if not loop.first }}{{ column }} is not distinct from _grain_{{ loop.index }}{% endfor %}
    where {{ whctl_all_keys() }} and _repeats is null
        and _op = 'upsert' and _changed_at < {{ whctl_end_of_time() }} and (
            {{ star.where or 'true' }}
        )

    union all

    select {{ whctl_names(columns) }}{{ dating }}
    from (
        {%- if star.keep_superseded %}
        {{ whctl_states('changes', grain, columns, columns | reject('in', grain)) }}
        {%- else %}
        {{ whctl_latest('changes', grain) }} and _op = 'upsert'
        {%- endif %}
    ) as states
{%- endmacro %}

{% macro whctl_may_repeat() %}
    {{ return('true /* whctl: false when the grain is known to be unique */') }}
{% endmacro %}

{% macro whctl_without_repeats(query, input, grain) %}
    {{ return(query | replace(whctl_may_repeat(), 'false') if whctl_is_surely_unique(input, grain) else query) }}
{% endmacro %}

{#- With `keep_deleted` the source's deletes are ignored, but a row that fails `where` still leaves. -#}
{% macro whctl_fact_changes(input, columns, star, only) %}
    {%- set grain = whctl_pick(star.grain, columns, 'grain') -%}
    {%- if not star.keep_deleted %}{{ return(whctl_changes(input, grain, columns, star.where, only)) }}{% endif -%}
    select
        {{ whctl_names(columns) }},
        case when (
            {{ star.where or 'true' }}
        ) then 'upsert' else 'delete' end as _op,
        _changed_at
    from ({{ whctl_changes(input, grain, columns, only=only) }}) as with_deletes
    where _op = 'upsert'
{%- endmacro %}
