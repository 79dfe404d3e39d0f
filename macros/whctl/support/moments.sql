{#- Dates and instants. Timestamps are in UTC, and days are counted in the project's time zone. -#}

{#- A date or timestamp column as an instant. A date means the `start` of its day, or its `end`: the next one's start. -#}
{% macro whctl_instant(name, columns, of, edge) %}
    {% set column = of ~ '.' ~ whctl_name(whctl_moment(name, columns)) %}
    {% set time = 'cast(' ~ column ~ ' as timestamp(6))' %}
    {% if columns[whctl_moment(name, columns)] != 'date' %}
        {{ return(time) }}
    {% endif %}
    {{ return(whctl_rezone(time if edge == 'start' else '(' ~ time ~ " + interval '1' day)", var('timezone', 'UTC'), 'UTC')) }}
{% endmacro %}

{#- A date or timestamp column as its calendar day. -#}
{% macro whctl_day(name, columns, of) %}
    {% set column = of ~ '.' ~ whctl_name(whctl_moment(name, columns)) %}
    {% if columns[whctl_moment(name, columns)] == 'date' %}{{ return(column) }}{% endif %}
    {{ return('cast(' ~ whctl_rezone('cast(' ~ column ~ ' as timestamp(6))', 'UTC', var('timezone', 'UTC')) ~ ' as date)') }}
{% endmacro %}

{% macro whctl_date_key(day) -%}
case when year({{ day }}) between 1 and 9999
    then cast(year({{ day }}) * 10000 + month({{ day }}) * 100 + day({{ day }}) as integer) else -1 end
{%- endmacro %}

{% macro whctl_moment(name, columns) %}
    {% set column = whctl_pick(name, columns, 'a date argument')[0] %}
    {% if columns[column] != 'date' and not columns[column].startswith('timestamp') %}
        {% do whctl_fail(column ~ ' is ' ~ columns[column] ~ ', where a date or a timestamp is needed. Cast it in staging.') %}
    {% endif %}
    {{ return(column) }}
{% endmacro %}
