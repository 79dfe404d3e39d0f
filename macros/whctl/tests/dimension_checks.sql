{% macro whctl_key_checks(relation, star) %}
    {{ return([
        whctl_check('the key is not unique', [star.key], whctl_repeated(relation, [star.key])),
        whctl_check('the key is null', [star.key], whctl_with_null(relation, [star.key])),
        whctl_unknown_member_check(relation, star.key),
    ]) }}
{% endmacro %}

{% macro whctl_unknown_member_check(relation, key) %}
    {{ return(whctl_check('the unknown member is missing', [key],
        'select -1 as ' ~ whctl_name(key) ~ ' except select ' ~ whctl_name(key) ~ ' from ' ~ relation)) }}
{% endmacro %}

{% macro whctl_dimension_checks(relation, star) %}
    {% set natural_key, is_member = whctl_natural_key(star.snapshot), whctl_name(star.key) ~ ' <> -1' %}
    {% set overlapping %}
        select * from (
            select *, lag(valid_to) over (partition by {{ whctl_names(natural_key) }} order by valid_from) as _previous_end
            from {{ relation }}
            where {{ is_member }}
        ) as ordered
        where _previous_end > valid_from
    {% endset %}
    {% set all_rows = 'select * from ' ~ relation %}
    {% set in_force = whctl_is_in_force('valid_from', 'valid_to', whctl_next_change(relation, ['valid_from', 'valid_to']) or whctl_end_of_time()) %}
    {{ return(whctl_key_checks(relation, star) + [
        whctl_check('the natural key is null', [star.key], whctl_with_null(relation, natural_key, is_member)),
        whctl_check('more than one current version', natural_key, whctl_repeated(relation, natural_key, 'is_current and ' ~ is_member)),
        whctl_check('versions overlap', natural_key, overlapping),
        whctl_check('a version has an empty range', natural_key, all_rows ~ ' where not coalesce(valid_from < valid_to, false)'),
        whctl_check('is_current is not the version in force now', natural_key, all_rows ~ ' where is_current is distinct from ' ~ in_force),
    ] + whctl_role_checks(relation, natural_key, whctl_outriggers(star.dimensions, whctl_columns(relation)))
        + whctl_hierarchy_checks(relation, star)) }}
{% endmacro %}

{#- Among current versions, each value of a level has one parent. In the past it may have had others. -#}
{% macro whctl_hierarchy_checks(relation, star) %}
    {% set checks, columns = [], whctl_columns(relation) %}
    {% for name, levels in star.hierarchies.items() %}
        {% for level, parent in zip(levels, levels[1:] + [[]]) %}
            {% set level, parent = whctl_pick(level, columns, name), whctl_pick(parent, columns, name) %}
            {% set pairs = '(select distinct ' ~ whctl_names(level + parent) ~ ' from ' ~ relation ~ ' where is_current) as pairs' %}
            {% do checks.append(whctl_check('in the hierarchy ' ~ name ~ ', it has more than one ' ~ parent | join(', '), level,
                whctl_repeated(pairs, level, whctl_each(level) | join(' is not null or ') ~ ' is not null'))) if parent %}
        {% endfor %}
    {% endfor %}
    {{ return(checks) }}
{% endmacro %}

{% macro whctl_combination_checks(relation, star) %}
    {% set columns = whctl_combined_columns(star) %}
    {{ return(whctl_key_checks(relation, star) + [
        whctl_check('the combination is not unique', columns, whctl_repeated(relation, columns, whctl_name(star.key) ~ ' <> -1')),
    ]) }}
{% endmacro %}

{% macro whctl_bridge_checks(relation, star) %}
    {% set member_key, role = star.dimensions.items() | first %}
    {{ return([
        whctl_unknown_member_check(relation, star.key),
        whctl_unresolved(relation, member_key, role.to),
        whctl_check('a member is in its group twice', [star.key, member_key], whctl_repeated(relation, [star.key, member_key])),
        whctl_check('the weights are not shares of 1', [star.key], 'select ' ~ whctl_name(star.key) ~ ' from ' ~ relation
            ~ ' group by 1 having sum(weight) is distinct from 1 or min(weight) < 0'),
    ]) }}
{% endmacro %}

{% macro whctl_match_checks(relation, star) %}
    {% set record = ['source', 'source_key'] %}
    {{ return([
        whctl_check('the record is listed twice', record, whctl_repeated(relation, record)),
        whctl_check('the record has no key or no id', record, whctl_with_null(relation, record + [star.id])),
        whctl_check('the id is not that of one of its records', [star.id],
            'select ' ~ whctl_name(star.id) ~ ' from ' ~ relation ~ ' group by 1 having count(*) filter (where own_id = ' ~ whctl_name(star.id) ~ ') <> 1'),
    ]) }}
{% endmacro %}
