{#- In: ordinary rows, such as a fact's transactions or status rows. Out: a row for each `by` and period, from its
    first activity on. `flows` are summed in the period, `balances` are summed up to its end, and `levels` are the
    last value reported. Each maps a name to SQL on the input's columns. -#}
{% macro periodic_snapshot(
    rows, by, period, occurred_at, flows={}, balances={}, levels={}, dimensions={},
    where=none, order_by=none, through=none, drop_idle=false, core=none
) %}
{%- if period not in ['day', 'week', 'month', 'quarter', 'year'] -%}
    {%- do whctl_fail('period must be day, week, month, quarter or year.') -%}
{%- endif -%}
{%- set star = {
    'type': 'periodic', 'by': whctl_list(by), 'period': period, 'grain': whctl_list(by) + ['period_end'],
    'occurred_at': 'period_end', 'dimensions': dimensions, 'dates': {'date_key': 'period_end'}, 'times': {}, 'core': core,
    'measures': {}, 'balances': balances | list, 'drop_idle': drop_idle,
    'summarised': {'model': rows, 'occurred_at': occurred_at, 'flows': flows, 'balances': balances, 'levels': levels, 'where': where},
} -%}
{%- for names, adds in [(flows, 'fully'), (balances, 'semi'), (levels, 'semi')] -%}
    {%- if names is not mapping %}{% do whctl_fail('flows, balances and levels each map a name to SQL: {\'units\': \'units\'}.') %}{% endif -%}
    {%- for name in names %}{% do star.measures.update({name: {'adds': adds, 'is_summary': true}}) %}{% endfor -%}
{%- endfor -%}
{%- if not whctl_declare_fact(star, [rows]) %}{{ return('select * from ' ~ whctl_ref(rows)) }}{% endif -%}
{%- set input = whctl_ordinary_rows(rows, where) -%}
{%- set by = whctl_pick(by, input.columns, 'by') or whctl_fail('by needs at least one column.') -%}
{%- for name, amount in balances.items() if not whctl_is_exact_number(whctl_type_of_sum(amount, rows)) -%}
    {%- do whctl_fail('the balance ' ~ name ~ ' is a sum of floats, whose rounding errors would be carried forward for ever. '
        ~ 'Declare its columns as decimals, or cast it: `cast(' ~ amount ~ ' as decimal(18, 4))`.') -%}
{%- endfor -%}
{%- set day = whctl_day(occurred_at, input.columns, 'source') -%}
{%- set activity -%}
select
    {{ whctl_lines(whctl_each(by, 'source')) }},
    cast(date_trunc('{{ period }}', {{ whctl_indent(day) }}) as date) as period_start
    {%- for name, amount in flows.items() | list + balances.items() | list %},
    {{ whctl_sum(amount, rows) }} as {{ whctl_name(name) }}
    {%- endfor %}
    {%- for name, level in levels.items() %},
    {{ adapter.dispatch('whctl_last_by')(whctl_own_sql(level, is_recomputed=true), whctl_each(whctl_pick([occurred_at] + whctl_list(order_by), input.columns, 'order_by'))) }}
        as {{ whctl_name(name) }}
    {%- endfor %}
from {{ whctl_ref(rows) }} as source
{{- whctl_where(input.counted) }}
group by {{ range(1, by | length + 2) | join(', ') }}
{%- endset -%}
{%- set horizon -%}
select cast(date_trunc('{{ period }}', {{ 'cast(' ~ whctl_text(through) ~ ' as date)' if through else 'max(' ~ day ~ ')' }}) as date) as period_start
{%- if not through %}
from {{ whctl_ref(rows) }} as source
{{- whctl_where(whctl_ordinary_rows(rows).counted) }}
{%- endif %}
{%- endset -%}
{{ return(whctl_generated(whctl_periodic_query(star, [activity, horizon]), star, [activity, horizon])) }}
{% endmacro %}

{#- A periodic snapshot's query. `summaries` has the queries of each period's activity and of the last period. With
    `changed`, from whctl_changed_periods, it has only the periods that a change affects. -#}
{% macro whctl_periodic_query(star, summaries, changed=none, may_repeat=true) %}
{%- set flows, balances, levels, period = star.summarised.flows, star.summarised.balances, star.summarised.levels, star.period -%}
{%- set step = "interval '3' month" if period == 'quarter' else "interval '7' day" if period == 'week' else "interval '1' " ~ period -%}
{%- set types = whctl_columns(whctl_ref(star.summarised.model)) -%}
{%- set by, columns, added = whctl_pick(star.by, types, 'by'), {}, ['period_start', 'period_end'] + flows | list -%}
{%- for column in by %}{% do columns.update({column: types[column]}) %}{% endfor -%}
{%- for name in balances %}{% do added.extend(['opening_' ~ name, name]) %}{% endfor -%}
{%- do whctl_require_distinct(by + added + levels | list, 'Rename one of them.') -%}
{%- for name in added + levels | list %}{% do columns.update({name: 'date' if name.startswith('period_') else none}) %}{% endfor -%}
{%- set first_changed = changed and '(select min(_from) from ' ~ changed ~ ' as changed where ' ~ whctl_same(by, 'changed', 'source') ~ ')' -%}
{%- set ctes -%}
activity as (
    {{ whctl_indent(summaries[0]) }}
),

horizon as (
    {{ whctl_indent(summaries[1]) }}
),

-- A period with activity sets the balances for itself and for the quiet periods after it.
spans as (
    select
        source.*,
        {%- for name in balances %}
        {{ adapter.dispatch('whctl_running_sum')(whctl_name(name), 'so_far') }} as {{ whctl_cte_name('_' ~ name, 'so_far') }},
        {%- endfor %}
        {%- for name in levels %}
        {{ adapter.dispatch('whctl_last_known')(whctl_name(name), 'so_far') }} as {{ whctl_cte_name('_' ~ name, 'so_far') }},
        {%- endfor %}
        {{ 'greatest(source.period_start, ' ~ first_changed ~ ')' if changed else 'source.period_start' }} as _first,
        least(coalesce(lead(source.period_start) over so_far - {{ step }}, horizon.period_start), horizon.period_start) as _last
    from activity as source
    cross join horizon
    {{- whctl_where([whctl_is_changed(by, changed)], 1) }}
    window so_far as (partition by {{ whctl_names(by) }} order by source.period_start)
),

periods as (
    select
        spans.*,
        _start,
        _start = period_start as _is_active
    from spans
    cross join {{ adapter.dispatch('whctl_series')('_first', '_last', step) }} as series (_start)
),

facts as (
    select
        {{ whctl_lines(whctl_each(by), 2) }},
        cast(_start as date) as period_start,
        cast(_start + {{ step }} - interval '1' day as date) as period_end
        {%- for name in whctl_each(flows) %},
        case when _is_active then {{ name }} else 0 end as {{ name }}
        {%- endfor %}
        {%- for name in balances %},
        {{ whctl_cte_name('_' ~ name, 'so_far') }} - case when _is_active then {{ whctl_name(name) }} else 0 end as {{ whctl_name('opening_' ~ name) }},
        {{ whctl_cte_name('_' ~ name, 'so_far') }} as {{ whctl_name(name) }}
        {%- endfor %}
        {%- for name in levels %},
        {{ whctl_cte_name('_' ~ name, 'so_far') }} as {{ whctl_name(name) }}
        {%- endfor %}
    from periods
    {%- if star.drop_idle %}
    where _is_active
        {%- for name in balances %} or {{ whctl_cte_name('_' ~ name, 'so_far') }} <> 0{% endfor %}
        {%- for name in levels %} or {{ whctl_cte_name('_' ~ name, 'so_far') }} <> 0{% endfor %}
    {%- endif %}
)
{%- endset -%}
{{ return(whctl_keyed_facts([ctes], star, columns)) }}
{% endmacro %}

{#- A query of each changed `by`, with `_from`, its first period to recompute. A change affects its own period and every
    later one. -#}
{% macro whctl_changed_periods(star, summaries, miskeyed) %}
    {% set activity, horizon = summaries %}
    select {{ whctl_names(star.by) }}, min(period_start) as _from
    from (
        select {{ whctl_names(star.by) }}, period_start from {{ activity.changed }}
        union all
        select {{ whctl_names(star.by) }}, moved.period_start
        from (select distinct {{ whctl_names(star.by) }} from {{ activity.now }}) as everything
        cross join {{ horizon.changed }} as moved
        {%- for rows in miskeyed %}
        union all
        select {{ whctl_names(star.by) }}, period_start from ({{ rows }}) as miskeyed
        {%- endfor %}
    ) as changes
    group by {{ whctl_names(star.by) }}
{% endmacro %}

{#- Stops the build for a row with no date, which would be in no period, or a dummy date, which would make millions of
    periods. -#}
{% macro whctl_check_periods(star, summaries) %}
    {% set activity, horizon = summaries %}
    {% set query %}
        select
            count(*) - count(activity.period_start),
            {{ whctl_joined(['min(activity.period_start)', 'max(horizon.period_start)'], ' to ') }},
            coalesce(date_diff('year', min(activity.period_start), max(horizon.period_start)), 0)
        from {{ activity.now }} as activity
        cross join {{ horizon.now }} as horizon
    {% endset %}
    {% set undated, span, years = whctl_run(query)[0] %}
    {% if undated %}
        {% do whctl_fail('some rows have no `occurred_at`, so they belong to no period. Date them, or leave them out with `where=`.') %}
    {% elif years > 100 %}
        {% do whctl_fail('its periods would run from ' ~ span ~ ', past the limit of 100 years. Fix the dummy date, or set `where=` and `through=`.') %}
    {% endif %}
{% endmacro %}
