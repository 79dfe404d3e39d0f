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
{{ return(whctl_generated(whctl_transactions_query(star), star)) }}
{% endmacro %}

{#- A transaction fact's query. With `changed`, a table of grains, it has only those. `may_repeat` is false when the log
    is known to have each grain once. -#}
{% macro whctl_transactions_query(star, summaries=[], changed=none, may_repeat=true) %}
    {% set input = whctl_ref(star.staging) %}
    {% set columns = whctl_own_columns(input) %}
    {{ return(whctl_keyed_facts(whctl_fact_rows('facts', input, columns, star, changed, may_repeat), star, columns)) }}
{% endmacro %}

{#- Returns the CTEs of the states that belong in the fact; the last is called `name`. Only grains with several changes
    are sorted, since most rows never change. -#}
{% macro whctl_fact_rows(name, input, columns, star, changed=none, may_repeat=true) %}
    {% set grain = whctl_pick(star.grain, columns, 'grain') or whctl_fail('grain needs at least one column.') %}
    {% if not whctl_has_log_columns(input) %}
        {% if star.keep_deleted or star.keep_superseded %}
            {% do whctl_fail('`keep_deleted` and `keep_superseded` need a change log, and ' ~ star.staging ~ ' has only its present rows.') %}
        {% endif %}
        {% set counted = whctl_where(whctl_ordinary_rows(star.staging, star.where).counted) %}
        {{ return([whctl_cte(name, 'select\n    ' ~ whctl_lines(whctl_each(columns)) ~ '\nfrom ' ~ input ~ ' as source' ~ counted)]) }}
    {% endif %}
    {% set only = whctl_is_changed(grain, changed) %}
    {% set once = whctl_unrepeated_rows(input, grain, columns, star, only, may_repeat) %}
    {% if not may_repeat %}{{ return([whctl_cte(name, once)]) }}{% endif %}

    {% set kept = whctl_each(columns) + (['_changed_at', '_until'] if star.keep_superseded else []) %}
    {% set states = whctl_states('repeated_changes', grain, columns, columns | reject('in', grain)) if star.keep_superseded
        else whctl_latest('repeated_changes', grain) ~ " and _op = 'upsert'" %}
    {{ return([
        whctl_cte('repeated', whctl_repeated(input ~ ' as source', grain, only)),
        whctl_cte('repeated_changes', whctl_fact_changes(input, columns, star, (whctl_is_near(grain, changed) + [whctl_is_changed(grain, 'repeated')]) | join(' and '))),
        whctl_cte('repeated_states', states),
        whctl_cte(name, once ~ '\n\nunion all\n\nselect\n    ' ~ whctl_lines(kept) ~ '\nfrom repeated_states'),
    ]) }}
{% endmacro %}

{#- The live rows of the grains that have one change. The others are in the CTE `repeated`, which is there if `may_repeat`. -#}
{% macro whctl_unrepeated_rows(input, grain, columns, star, only, may_repeat) -%}
select
    {{ whctl_lines(whctl_each(columns) + (['_changed_at', 'cast(null as timestamp(6)) as _until'] if star.keep_superseded else [])) }}
from {{ input }} as source
{%- if may_repeat %}
left join (
    select
        true as _repeats
        {%- for column in whctl_each(grain) %},
        {{ column }} as _grain_{{ loop.index }}
        {%- endfor %}
    from repeated
) as repeated
    {%- for column in whctl_each(grain, 'source') %}
    {{ 'on' if loop.first else 'and' }} {{ column }} is not distinct from _grain_{{ loop.index }}
    {%- endfor %}
{%- endif %}
{{- whctl_where([only, '_repeats is null' if may_repeat, "_op = 'upsert'", '_changed_at < ' ~ whctl_end_of_time(), star.where and whctl_brackets(star.where)]) }}
{%- endmacro %}

{#- A query of the fact's changes. With `keep_deleted` the source's deletes are ignored, but a row that fails `where`
    still counts as deleted. -#}
{% macro whctl_fact_changes(input, columns, star, only) %}
{%- set grain = whctl_pick(star.grain, columns, 'grain') -%}
{%- if not star.keep_deleted %}{{ return(whctl_changes(input, grain, columns, star.where, only)) }}{% endif -%}
select
    {{ whctl_lines(whctl_each(columns)) }},
    {{ 'case when ' ~ whctl_brackets(star.where, 1) ~ " then 'upsert' else 'delete' end as _op" if star.where else '_op' }},
    _changed_at
from {{ whctl_brackets(whctl_changes(input, grain, columns, only=only)) }} as with_deletes
where _op = 'upsert'
{%- endmacro %}
