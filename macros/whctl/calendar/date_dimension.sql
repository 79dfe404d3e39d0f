{#- Out: a row for each day of the years that the facts reach, and the unknown member.
    It is a view over the years that each fact commits with its rows, so it can never lag behind them.
    A fiscal year is named for the year in which it ends. `holidays` is a seed: see whctl_holidays. -#}
{% macro date_dimension(fiscal_year_starts=1, holidays=none) %}
{%- set star = {'kind': 'calendar', 'key': 'date_key', 'periods': whctl_periods()} -%}
{%- do config(materialized='view', meta={'whctl_star': star}, pre_hook=['{{ whctl_forget_years() }}'], post_hook=['{{ whctl_record_star() }}']) -%}
{%- if fiscal_year_starts not in range(1, 13) %}{% do whctl_fail('fiscal_year_starts is a month, from 1 to 12.') %}{% endif -%}
{%- set parts = adapter.dispatch('whctl_day_parts')('day') -%}
{%- set query %}
with days as (
    select
        day,
        day + interval '{{ (13 - fiscal_year_starts) % 12 }}' month as fiscal_day
    from {{ whctl_brackets(adapter.dispatch('whctl_days')(), 1) }} as days
),

holidays as (
    {{ whctl_holidays(holidays) }}
)

select
    {{ whctl_indent(whctl_date_key('day')) }} as date_key,
    day as date,
    cast(year(day) as integer) as year,
    cast(quarter(day) as integer) as quarter,
    cast(month(day) as integer) as month,
    {{ parts.year_month }} as year_month,
    {{ parts.month_name }} as month_name,
    cast(day(day) as integer) as day_of_month,
    cast({{ parts.day_of_week }} as integer) as day_of_week,
    {{ parts.day_name }} as day_name,
    {{ parts.day_of_week }} > 5 as is_weekend,
    cast({{ parts.iso_year }} as integer) as iso_year,
    cast(week(day) as integer) as iso_week,
    cast(date_trunc('week', day) as date) as week_start,
    cast(year(fiscal_day) as integer) as fiscal_year,
    cast(quarter(fiscal_day) as integer) as fiscal_quarter,
    cast(month(fiscal_day) as integer) as fiscal_month,
    holiday,
    case when day is not null then holiday is not null end as is_holiday
from days
left join holidays on holidays.falls_on = days.day
{%- endset %}
{{- whctl_generated(query) }}
{% endmacro %}

{#- The calendar's levels, each with its key and the columns that are constant within it. A week has no month, as it may
    span two. -#}
{% macro whctl_periods() %}
    {{ return({
        'year': {'key': 'year', 'columns': ['year']},
        'fiscal_year': {'key': 'fiscal_year', 'columns': ['fiscal_year']},
        'quarter': {'key': 'year * 10 + quarter', 'columns': ['quarter', 'year']},
        'fiscal_quarter': {'key': 'fiscal_year * 10 + fiscal_quarter', 'columns': ['fiscal_quarter', 'fiscal_year']},
        'month': {
            'key': 'year * 100 + month',
            'columns': ['year_month', 'month', 'month_name', 'quarter', 'year', 'fiscal_month', 'fiscal_quarter', 'fiscal_year'],
        },
        'week': {'key': 'iso_year * 100 + iso_week', 'columns': ['week_start', 'iso_week', 'iso_year']},
    }) }}
{% endmacro %}

{#- A query of the holidays in a seed. Each row of the seed has a `name`, and a `date`, or a `month` with a `day`, or a
    `month` with a `weekday` (Monday is 1) and `nth` (-1 for the last). -#}
{% macro whctl_holidays(seed) %}
    {%- if not seed or not whctl_are_built([whctl_ref(seed)]) -%}
    select
        cast(null as date) as falls_on,
        cast(null as varchar) as holiday
    {%- else -%}
    {%- set columns = whctl_columns(whctl_ref(seed)) | map('lower') | list -%}
    {%- set parts = adapter.dispatch('whctl_day_parts')('days.day') -%}
    {%- set rules = ['cast(cast(rule."date" as varchar) as date) = days.day'] if 'date' in columns else [] -%}
    {%- if 'day' in columns %}{% do rules.append('cast(rule."month" as integer) = month(days.day) and cast(rule."day" as integer) = day(days.day)') %}{% endif -%}
    {%- if 'weekday' in columns -%}
        {%- do rules.append('cast(rule."month" as integer) = month(days.day) and rule.weekday = ' ~ parts.day_of_week ~ ' and rule.nth in '
            ~ '(ceil(day(days.day) / 7e0), -ceil((day(' ~ parts.last_day ~ ') - day(days.day) + 1) / 7e0))') -%}
    {%- endif -%}
    {%- if not rules or 'name' not in columns -%}
        {%- do whctl_fail('the seed ' ~ seed ~ ' needs the columns name and date, or name, month and day, or name, month, weekday and nth.') -%}
    {%- endif -%}
    select
        days.day as falls_on,
        {{ adapter.dispatch('whctl_joined_texts')('rule.name') }} as holiday
    from days
    {#- With no database in the name, the view works whatever the file is called. #}
    inner join {{ whctl_ref(seed).include(database=false) }} as rule
        on ({{ rules | join(')\n        or (') }})
    group by days.day
    {%- endif -%}
{% endmacro %}

{#- Records the years of a fact's rows. Where only those that meet `replaced` are new, the others are read only if a year may
    have lost its last row. -#}
{% macro whctl_cover_dates(date_keys, replaced=none) %}
    {% set node, years = whctl_text(model.unique_id), {'recorded': [], 'now': [], 'touched': []} %}
    {% set query %}
        select 'recorded', year from _whctl.fact_years where node = {{ node }}
        {% for key in whctl_each(date_keys) %}
        {% for which, rows, where in [('now', this, replaced)] + ([('touched', whctl_kept(model.unique_id, 'touched'), none)] if replaced else []) %}
        union
        select '{{ which }}', cast(floor({{ key }} / 10000) as integer)
        from (select distinct {{ key }} from {{ rows }} {{ whctl_where([key ~ ' <> -1', where]) }}) as date_keys
        {% endfor %}
        {% endfor %}
    {% endset %}
    {% for which, year in whctl_run(query) %}{% do years[which].append(year) %}{% endfor %}
    {% if years.touched | reject('in', years.now) | list %}{{ return(whctl_cover_dates(date_keys)) }}{% endif %}
    {% set gone = [] if replaced else years.recorded | reject('in', years.now) | list %}
    {% set new = years.now | reject('in', years.recorded) | sort %}
    {% do whctl_run('delete from _whctl.fact_years where node = ' ~ node ~ ' and year in (' ~ gone | join(', ') ~ ')') if gone %}
    {% do whctl_run('insert into _whctl.fact_years values (' ~ node ~ ', ' ~ new | join('), (' ~ node ~ ', ') ~ ')') if new %}
{% endmacro %}

{#- The calendar's pre-hook. Deletes the years of facts that were removed, before any model reads them. -#}
{% macro whctl_forget_years() %}
    {% if whctl_is_building() %}
        {% set gone = [] %}
        {% for (node,) in whctl_run('select distinct node from _whctl.fact_years') if node not in graph.nodes or not whctl_star(graph.nodes[node]).dates %}
            {% do gone.append(whctl_text(node)) %}
        {% endfor %}
        {% do whctl_run('delete from _whctl.fact_years where node in (' ~ gone | join(', ') ~ ')') if gone %}
    {% endif %}
{% endmacro %}
