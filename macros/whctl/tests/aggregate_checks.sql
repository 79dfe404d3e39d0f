{#- An aggregate has exactly the groups and figures that its fact gives now. -#}
{% macro whctl_aggregate_checks(relation, star) %}
    {% set parts, columns = whctl_aggregate_parts(star), whctl_columns(relation) %}
    {% set keys = parts.levels | map(attribute='key') | list %}
    {% set fact = whctl_node(star.fact) %}
    {% set groups = whctl_untested(star.node, whctl_progress(star.node.unique_id)) %}
    {% set differing %}
        select {% for key in whctl_each(keys) %}coalesce(stored.{{ key }}, wanted.{{ key }}) as {{ key }}{{ ', ' if not loop.last }}{% endfor %}
        from {{ whctl_rows_among(relation, keys, groups) }} as stored
        full join ({{ whctl_summary(parts, groups=groups) }}) as wanted on {{ whctl_same(keys, 'stored', 'wanted', operator='=') }}
        {%- for column in columns if column not in keys %}
        {{ 'where' if loop.first else '    or' }} not {{ whctl_agree('stored.' ~ whctl_name(column), 'wanted.' ~ whctl_name(column), columns[column]) }}
            {%- endfor %}
    {% endset %}
    {{ return([
        whctl_check('the group differs from ' ~ star.fact, keys, differing),
        whctl_check('it does not count each row of ' ~ star.fact ~ ' once', ['row_count'],
            'select coalesce(sum(row_count), 0) as row_count from ' ~ relation
            ~ ' except select count(*) from ' ~ whctl_active(whctl_relation(fact), whctl_star(fact))),
    ]) }}
{% endmacro %}
