{#- Conditions that confine a query to the keys that have changed. A macro that takes one as `only` applies it to `source`. -#}

{#- The condition that a row's key is among those in the relation `changed`. It is none if that is. -#}
{% macro whctl_is_changed(key, changed, of='source') %}
    {% if not changed %}{{ return(none) }}{% endif %}
    {% set is_among = 'exists (select 1 from ' ~ changed ~ ' as _changed where ' ~ whctl_same(key, '_changed', of) ~ ')' %}
    {{ return((whctl_is_near(key, changed, of) + [is_among]) | join(' and ')) }}
{% endmacro %}

{#- Marks a table of changed keys as one whose ranges are worth asking for, since large tables will be filtered by it. -#}
{% macro whctl_ranged(changed) %}
    {% if not adapter.dispatch('whctl_skips_by_joins')() %}{% do whctl_notes('ranges').update({changed | string: {}}) %}{% endif %}
    {{ return(changed) }}
{% endmacro %}

{#- Conditions that every row with one of those keys meets, by which the engine can skip files. -#}
{% macro whctl_is_near(key, changed, of='source') %}
    {% if changed | string not in whctl_notes('ranges') %}{{ return([]) }}{% endif %}
    {{ return(whctl_within(whctl_each(key, of), whctl_ranges(changed, whctl_each(key), whctl_notes('ranges')[changed | string]))) }}
{% endmacro %}

{#- The least and greatest of each of a relation's columns, as SQL, or none where they would not help. `known` keeps the answers. -#}
{% macro whctl_ranges(relation, columns, known) %}
    {% set asked = columns | join(', ') %}
    {% if asked not in known %}{% do known.update({asked: whctl_read_ranges(relation, columns)}) %}{% endif %}
    {{ return(known[asked]) }}
{% endmacro %}

{#- Only of integers, which mostly rise with time. Text is more often personal, and Trino keeps each statement. -#}
{% macro whctl_read_ranges(relation, columns) %}
    {% set query %}
        select {% for column in columns %}min({{ column }}), max({{ column }}), count({{ column }}) = count(*){{ ', ' if not loop.last }}{% endfor %}
        from {{ relation }}
    {% endset %}
    {% set ranges = [] %}
    {% for least, greatest, has_no_null in whctl_run(query)[0] | batch(3) %}
        {% do ranges.append(none if not has_no_null else ['null', 'null'] if least is none else [least, greatest] if least is integer else none) %}
    {% endfor %}
    {{ return(ranges) }}
{% endmacro %}

{% macro whctl_within(columns, ranges) %}
    {% set conditions = [] %}
    {% for column, range in zip(columns, ranges) if range %}{% do conditions.append(column ~ ' between ' ~ range | join(' and ')) %}{% endfor %}
    {{ return(conditions) }}
{% endmacro %}

{#- The condition that some change with a row's key, in that log, meets `only`. It is none if that is. -#}
{% macro whctl_ever_meets(log, key, only) %}
    {{ return(whctl_is_changed(key, '(select ' ~ whctl_names(key) ~ ' from ' ~ log ~ ' as source where ' ~ only ~ ')') if only else none) }}
{% endmacro %}

{% macro whctl_new_keys(input, key, since) -%}
    select distinct {{ whctl_names(key) }} from {{ input }} where _batch_id > {{ since }}
{%- endmacro %}
