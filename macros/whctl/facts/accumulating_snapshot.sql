{#- In: the change log of orders or the like, and facts that record their later steps. Out: a row for each, with the
    date of every milestone and the days between them. A milestone is a date column of the log, or
    {'from': fact, 'at': its date, 'on': its columns for the grain, 'take': 'first' or 'last', 'where': …, 'sums': {name: SQL}}. -#}
{% macro accumulating_snapshot(
    staging, grain, milestones, occurred_at=none, dimensions={}, measures=[], where=none, keep_deleted=false, core=none
) %}
{%- set star = {
    'type': 'accumulating', 'staging': staging, 'grain': whctl_list(grain), 'dimensions': dimensions, 'dates': {}, 'times': {},
    'measures': whctl_measures(measures), 'where': where, 'keep_deleted': keep_deleted, 'core': core, 'milestones': milestones,
} -%}
{%- set at, steps, lags, names = {}, {}, {}, milestones | list -%}
{%- for name, step in milestones.items() -%}
    {%- do at.update({name: step if step is string else name ~ '_at'}) -%}
    {%- do star.dates.update({name ~ '_date_key': at[name]}) -%}
    {%- if step is not string -%}
        {%- do whctl_require_keys(step, name, required=['from', 'at'], optional=['on', 'take', 'where', 'sums']) -%}
        {%- if step.get('take', 'first') not in ['first', 'last'] %}{% do whctl_fail(name ~ ': `take` is first or last.') %}{% endif -%}
        {%- do steps.update({name: step}) -%}
        {%- for total in step.get('sums', {}) %}{% do star.measures.update({total: {'adds': 'fully', 'is_summary': true}}) %}{% endfor -%}
    {%- endif -%}
{%- endfor -%}
{%- for earlier, later in zip(names, names[1:]) | list + ([(names[0], names[-1])] if names | length > 2 else []) -%}
    {%- set lag = 'days_' ~ earlier ~ '_to_' ~ later -%}
    {%- do lags.update({lag: [at[earlier], at[later]]}) -%}
    {%- do star.measures.update({lag: {'adds': 'never', 'unit': 'days', 'is_summary': true}}) -%}
{%- endfor -%}
{%- do star.update({'occurred_at': occurred_at or at[names[0]], 'lags': lags}) -%}
{%- if not whctl_declare_fact(star, [staging] + steps.values() | map(attribute='from') | list) -%}
    {{ return('select * from ' ~ whctl_ref(staging)) }}
{%- endif -%}
{%- set summaries = [] -%}
{%- for name, step in steps.items() %}{% do summaries.append(whctl_milestone_summary(star, name, step)) %}{% endfor -%}
{{ return(whctl_generated(whctl_accumulating_query(star, summaries), star, summaries)) }}
{% endmacro %}

{#- For each grain, the date of a milestone that another fact records, and its sums. -#}
{% macro whctl_milestone_summary(star, name, step) %}
{%- set own_columns, input = whctl_own_columns(whctl_ref(star.staging)), whctl_ordinary_rows(step['from'], step.get('where')) -%}
{%- set grain = whctl_pick(star.grain, own_columns, 'grain') -%}
{%- set on, moment = whctl_pick(step.get('on', grain), input.columns, name), whctl_name(whctl_moment(step.at, input.columns)) -%}
{%- if on | length != grain | length %}{% do whctl_fail(name ~ ' must be `on` one column for each of the grain\'s.') %}{% endif -%}
{%- do whctl_require_alike(grain, own_columns, on, input.columns, step['from']) -%}
select
    {%- for column, target in zip(whctl_each(on), whctl_each(grain)) %}
    {{ column }} as {{ target }},
    {%- endfor %}
    {{ 'max' if step.get('take') == 'last' else 'min' }}({{ moment }}) as {{ whctl_name(name ~ '_at') }}
    {%- for total, amount in step.get('sums', {}).items() %},
    {{ whctl_sum(amount, step['from']) }} as {{ whctl_name(total) }}
    {%- endfor %}
from {{ whctl_ref(step['from']) }}
{{- whctl_where(input.counted + [moment ~ ' is not null']) }}
group by {{ whctl_names(on) }}
{%- endmacro %}

{#- An accumulating snapshot's query. `summaries` has the query of each milestone that another fact records. The other
    arguments are as for a transaction fact. -#}
{% macro whctl_accumulating_query(star, summaries, changed=none, may_repeat=true) %}
{%- set own_columns = whctl_own_columns(whctl_ref(star.staging)) -%}
{%- set grain, columns, added, steps = whctl_pick(star.grain, own_columns, 'grain'), own_columns.copy(), star.lags | list, {} -%}
{%- set ctes = whctl_fact_rows('started', whctl_ref(star.staging), own_columns, star, changed, may_repeat) -%}
{%- for name, step in star.milestones.items() if step is not string -%}
    {%- set alias, types = whctl_cte_name(name, 'milestone'), whctl_columns(whctl_ref(step['from'])) -%}
    {%- do steps.update({alias: dict(step, name=name)}) -%}
    {%- do ctes.append(whctl_cte(alias, summaries[loop.index0])) -%}
    {%- do columns.update({name ~ '_at': types[whctl_moment(step.at, types)]}) -%}
    {%- do columns.update({}.fromkeys(step.get('sums', {}))) -%}
    {%- do added.extend([name ~ '_at'] + step.get('sums', {}) | list) -%}
{%- endfor -%}
{%- do whctl_require_distinct(own_columns | list + added, 'Rename one of them.') -%}
{%- set more -%}
reached as (
    select
        {{ whctl_lines(whctl_each(own_columns, 'started'), 2) }}
        {%- for alias, step in steps.items() %},
        {{ alias }}.{{ whctl_name(step.name ~ '_at') }}
        {%- for total in whctl_each(step.get('sums', {})) %},
        coalesce({{ alias }}.{{ total }}, 0) as {{ total }}
        {%- endfor %}
        {%- endfor %}
    from started
    {%- for alias in steps %}
    left join {{ alias }} on {{ whctl_same(grain, alias, 'started', operator='=') }}
    {%- endfor %}
),

facts as (
    select
        *
        {%- for lag, (earlier, later) in star.lags.items() %},
        date_diff('day', {{ whctl_indent(whctl_day(earlier, columns, 'reached'), 2) }}, {{ whctl_indent(whctl_day(later, columns, 'reached'), 2) }}) as {{ whctl_name(lag) }}
        {%- do columns.update({lag: none}) %}
        {%- endfor %}
    from reached
)
{%- endset -%}
{{ return(whctl_keyed_facts(ctes + [more], star, columns)) }}
{% endmacro %}
