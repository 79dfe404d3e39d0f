{#- In: the change log of orders or the like, and facts that record their later steps. Out: a row for each, with the
    date of every milestone and the days between them. A milestone is a date column of the log, or
    {'from': fact, 'at': its date, 'on': its columns for the grain, 'take': 'first' or 'last', 'where': …, 'sums': {name: SQL}}. -#}
{% macro accumulating_snapshot(
    staging, grain, milestones, occurred_at=none, dimensions={}, measures=[], where=none, keep_deleted=false, core=none
) %}
{%- set star = {
    'type': 'accumulating', 'staging': staging, 'grain': whctl_list(grain), 'dimensions': dimensions, 'dates': {}, 'times': {},
    'measures': whctl_measures(measures), 'where': where, 'keep_deleted': keep_deleted, 'core': core,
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
{%- do star.update({'occurred_at': occurred_at or at[names[0]]}) -%}
{%- if not whctl_declare_fact(star, [staging] + steps.values() | map(attribute='from') | list) -%}
    {{ return('select * from ' ~ whctl_ref(staging)) }}
{%- endif -%}
{%- set own_columns = whctl_own_columns(whctl_ref(staging)) -%}
{%- set grain = whctl_pick(grain, own_columns, 'grain') -%}
{%- set columns, added = own_columns.copy(), lags | list -%}

{%- call whctl_generated() %}
with started as (
    {{ whctl_fact_rows(whctl_ref(staging), own_columns, star) }}
),

{%- for name, step in steps.items() %}
{%- set input = whctl_ordinary_rows(step['from'], step.get('where')) %}
{%- set on, moment = whctl_pick(step.get('on', grain), input.columns, name), whctl_moment(step.at, input.columns) %}
{%- if on | length != grain | length %}{% do whctl_fail(name ~ ' must be `on` one column for each of the grain\'s.') %}{% endif %}
{%- do whctl_require_alike(grain, own_columns, on, input.columns, step['from']) %}
{%- do columns.update({at[name]: input.columns[moment]}) %}
{%- do added.extend([at[name]] + step.get('sums', {}) | list) %}

step_{{ loop.index }} as (
    {%- call whctl_watched() %}
    select
        {%- for column, target in zip(whctl_each(on), whctl_each(grain)) %}
        {{ column }} as {{ target }},
        {%- endfor %}
        {{ 'max' if step.get('take') == 'last' else 'min' }}({{ whctl_name(moment) }}) as {{ whctl_name(at[name]) }}
        {%- for total, amount in step.get('sums', {}).items() %},{% do columns.update({total: none}) %}
        {{ whctl_sum(amount, step['from']) }} as {{ whctl_name(total) }}
        {%- endfor %}
    from {{ whctl_ref(step['from']) }}
    where {{ input.counted }} and {{ whctl_name(moment) }} is not null
    group by {{ whctl_names(on) }}
    {%- endcall %}
),
{%- endfor %}
{%- do whctl_require_distinct(own_columns | list + added, 'Rename one of them.') %}

reached as (
    select
        {{ whctl_names(own_columns, 'started') }}
        {%- for name, step in steps.items() %}{% set alias = 'step_' ~ loop.index %},
        {{ alias }}.{{ whctl_name(at[name]) }}
        {%- for total in whctl_each(step.get('sums', {})) %},
        coalesce({{ alias }}.{{ total }}, 0) as {{ total }}
        {%- endfor %}
        {%- endfor %}
    from started
    {%- for name in steps %}
    left join step_{{ loop.index }} on {{ whctl_same(grain, 'step_' ~ loop.index, 'started', operator='=') }}
    {%- endfor %}
),

facts as (
    select
        *
        {%- for lag, (earlier, later) in lags.items() %},
        date_diff('day', {{ whctl_day(earlier, columns, 'reached') }}, {{ whctl_day(later, columns, 'reached') }}) as {{ whctl_name(lag) }}
        {%- do columns.update({lag: none}) %}
        {%- endfor %}
    from reached
)

{{ whctl_keyed_facts(star, columns) }}
{%- endcall %}
{% endmacro %}
