{% macro whctl_fact_checks(relation, star) %}
    {% set checks = [
        whctl_check('the grain is not unique', star.grain, whctl_repeated(whctl_active(relation, star), star.grain)),
        whctl_check('the grain is null', star.grain, whctl_with_null(relation, ['period_end'] if star.type == 'periodic' else star.grain)),
    ] + whctl_role_checks(relation, star.grain, whctl_roles(star.dimensions, whctl_columns(relation), star.occurred_at)) %}
    {% for key in star.dates %}{% do checks.append(whctl_unresolved(relation, key, 'dim_date')) %}{% endfor %}
    {% for key in star.times %}{% do checks.append(whctl_unresolved(relation, key, 'dim_time')) %}{% endfor %}
    {% for balance in star.get('balances', []) %}
        {% set broken %}
            select * from (
                select *, lag({{ whctl_name(balance) }}, 1, 0) over (partition by {{ whctl_names(star.by) }} order by period_end) as _carried
                from {{ relation }}
            ) as periods
            where not {{ whctl_agree('_carried', whctl_name('opening_' ~ balance), whctl_columns(relation)[balance]) }}
        {% endset %}
        {% do checks.append(whctl_check(balance ~ ' does not open where the last period closed', star.grain, broken)) %}
    {% endfor %}
    {{ return(checks + (whctl_core_checks(relation, star) if star.core else [])) }}
{% endmacro %}

{#- A custom fact's rows are all in its core fact, with the same keys and measures where both have them. -#}
{% macro whctl_core_checks(relation, star) %}
    {% set node = whctl_node(star.core.fact) %}
    {% set core_star, core = whctl_star(node), whctl_relation(node) %}
    {% if core_star.kind != 'fact' or core_star.grain | length != star.grain | length %}
        {% do whctl_fail('its core, ' ~ node.name ~ ', must be a fact with a grain of as many columns.') %}
    {% endif %}
    {% set columns, is_same_row = whctl_columns(relation), whctl_same(star.grain, 'custom', 'core', core_star.grain) %}
    {% set shared = [] %}
    {% for part in ['dimensions', 'dates', 'times', 'measures'] %}{% do shared.extend(star[part] | select('in', core_star[part])) %}{% endfor %}
    {% set customs, cores = whctl_active(relation, star, 'custom'), whctl_active(core, core_star, 'core') %}
    {% set checks = [whctl_check('the row is not in ' ~ node.name, star.grain,
        'select * from ' ~ customs ~ ' where not exists (select 1 from ' ~ cores ~ ' where ' ~ is_same_row ~ ')')] %}
    {% for name in whctl_pick(shared, columns, 'core') %}
        {% do checks.append(whctl_check(name ~ ' differs from ' ~ node.name ~ '\'s', star.grain,
            'select custom.* from ' ~ customs ~ ' inner join ' ~ cores ~ ' on ' ~ is_same_row
            ~ ' where not ' ~ whctl_agree('custom.' ~ whctl_name(name), 'core.' ~ whctl_name(name), columns[name]))) %}
    {% endfor %}
    {% if star.core.where %}
        {% do checks.append(whctl_check('a row of ' ~ node.name ~ ' is missing here', core_star.grain,
            'select * from ' ~ cores ~ ' where (\n' ~ star.core.where ~ '\n) and not exists (select 1 from ' ~ customs ~ ' where ' ~ is_same_row ~ ')')) %}
    {% endif %}
    {{ return(checks) }}
{% endmacro %}

{% macro whctl_active(relation, star, alias='facts') %}
    {{ return(('(select * from ' ~ relation ~ ' where is_active)' if star.keep_superseded else relation) ~ ' as ' ~ alias) }}
{% endmacro %}

{#- Sums of floating-point numbers depend on the order of their terms, so those need only be close. -#}
{% macro whctl_agree(one, other, type) %}
    {% set close = ' or coalesce(abs(' ~ one ~ ' - ' ~ other ~ ') <= 1e-6 + 1e-9 * abs(' ~ one ~ '), false)' if type in ['double', 'float'] else '' %}
    {{ return('(' ~ one ~ ' is not distinct from ' ~ other ~ close ~ ')') }}
{% endmacro %}
