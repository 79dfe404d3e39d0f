{#- Steps of cleanse() that add a column with an amount in a standard unit or currency. The original stays beside it. -#}

{#- Converts a column's unit. The seed has each `unit`, the `base` unit of its kind, and the `factor` that turns it into
    that base. -#}
{% macro whctl_step_units(cleansing, column, given) %}
    {% do whctl_require_keys(given, 'the units of ' ~ column, required=['with', 'to'], optional=['unit', 'from', 'into', 'decimals', 'else']) %}
    {% set list = whctl_list_of(given.with, ['unit', 'base', 'factor']) %}
    {% do whctl_require_one_meaning(list, ['unit'], 'base, factor') %}
    {% set unit = whctl_denomination(cleansing, column, given, 'unit') %}
    {#- Units are case-sensitive: mW is not MW. -#}
    {% set joins %}
    left join (
        select distinct own.unit, cast(own.factor as double) / wanted.factor as factor
        from {{ list.relation }} as own
        inner join {{ list.relation }} as wanted on wanted.base = own.base and wanted.unit = {{ whctl_text(given.to) }}
        where own.factor > 0 and wanted.factor > 0
    ) as units on units.unit = {{ unit }}
    {% endset %}
    {% do whctl_convert(cleansing, column, given, 'cast(source.' ~ whctl_name(column) ~ ' as double)', 'units.factor', given.get('decimals', 6), joins,
        'coalesce(' ~ unit ~ ", 'no unit')", column ~ ' has a unit that ' ~ list.name ~ ' can turn into ' ~ given.to) %}
{% endmacro %}

{#- Converts a column's currency. The list has each `currency`, the day that it is `valid_from`, and its `rate`: what
    one is worth in the currency wanted. A rate holds until the next, or until the day before its `valid_to`. -#}
{% macro whctl_step_currency(cleansing, column, given) %}
    {% do whctl_require_keys(given, 'the currency of ' ~ column, required=['with', 'to', 'at'], optional=['currency', 'from', 'into', 'decimals', 'else']) %}
    {% set list = whctl_list_of(given.with, ['currency', 'valid_from', 'rate']) %}
    {% set has_target = 'to_currency' in list.columns %}
    {% set starts, ends = whctl_listed_day(list, 'valid_from'), whctl_listed_day(list, 'valid_to') %}
    {% do whctl_require_one_meaning(list, ['upper(currency)', starts] + (['upper(to_currency)'] if has_target else []), 'rate, ' ~ ends) %}
    {% set currency, wanted = 'upper(' ~ whctl_denomination(cleansing, column, given, 'currency') ~ ')', whctl_text(given.to | upper) %}
    {% set day = whctl_day(given.at, cleansing.columns, 'source') %}
    {% set joins %}
    left join (
        select *, lead(starts) over (partition by currency order by starts) as replaced
        from (
            select
                upper(currency) as currency, {{ starts }} as starts, min(cast(rate as decimal(20, 12))) as rate,
                min({{ ends }}) as ends
            from {{ list.relation }} as listed
            {{- whctl_where(['upper(to_currency) = ' ~ wanted if has_target], 3) }}
            group by 1, 2
        ) as listed
    ) as rates
        on rates.currency = {{ currency }} and rates.starts <= {{ day }}
        and {{ day }} < coalesce(rates.replaced, date '9999-12-31') and {{ day }} < coalesce(rates.ends, date '9999-12-31')
    {% endset %}
    {% do whctl_convert(cleansing, column, given, 'source.' ~ whctl_name(column),
        'case when ' ~ currency ~ ' = ' ~ wanted ~ ' then 1 when rates.rate > 0 then rates.rate end', given.get('decimals', 2), joins,
        'concat(coalesce(' ~ currency ~ ", 'no currency'), ' on ', coalesce(cast(" ~ day ~ " as varchar), 'no day'))",
        column ~ ' has a rate in ' ~ list.name) %}
{% endmacro %}

{#- The SQL of a list's column as a date. A seed's times are taken as written, and a model's are in UTC. A seed's column
    goes through text, since an empty one is typed as a number. -#}
{% macro whctl_listed_day(list, column) %}
    {% if column not in list.columns %}{{ return('cast(null as date)') }}{% endif %}
    {{ return('cast(substr(cast(' ~ column ~ ' as varchar), 1, 10) as date)' if list.is_seed else whctl_day(column, list.columns, 'listed')) }}
{% endmacro %}

{#- The SQL of an amount's unit or currency: a column, or the same `from` for every row. -#}
{% macro whctl_denomination(cleansing, column, given, what) %}
    {% if (what in given) == ('from' in given) %}
        {% do whctl_fail('converting ' ~ column ~ ' needs either `' ~ what ~ '`, a column, or `from`, for every row.') %}
    {% elif 'from' in given %}
        {{ return(whctl_text(given['from'])) }}
    {% endif %}
    {{ return('trim(cast(source.' ~ whctl_name(whctl_pick(given[what], cleansing.columns, '`' ~ what ~ '`')[0]) ~ ' as varchar))') }}
{% endmacro %}

{% macro whctl_convert(cleansing, column, given, amount, factor, decimals, joins, described, rule) %}
    {% if not whctl_is_number(cleansing.columns[column]) %}
        {% do whctl_fail(column ~ ' is ' ~ cleansing.columns[column] ~ ', not a number to convert.') %}
    {% elif decimals not in range(13) %}
        {% do whctl_fail('`decimals` for ' ~ column ~ ' is from 0 to 12.') %}
    {% endif %}
    {% set into, type = given.into or column ~ '_' ~ given.to | lower, 'decimal(' ~ (18 if decimals <= 4 else 28) ~ ',' ~ decimals ~ ')' %}
    {% do whctl_require_distinct(cleansing.columns | list + [into], 'Name the new one with `into`.') %}
    {% set value = 'cast(round(' ~ amount ~ ' * ' ~ factor ~ ', ' ~ decimals ~ ') as ' ~ type ~ ')' %}
    {% set missing = 'case when ' ~ amount ~ ' is not null and ' ~ factor ~ ' is null then ' ~ described ~ ' end' %}
    {% do whctl_lookup_step(cleansing, 'converted', {into: (value, type)}, joins, missing, rule, column, given.get('else', 'stop')) %}
{% endmacro %}
