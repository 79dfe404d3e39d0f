{% macro whctl_fact_checks(relation, star) %}
    {% set progress, columns = whctl_progress(star.node.unique_id), whctl_columns(relation) %}
    {% set changed = whctl_untested(star.node, progress) %}
    {% set rows = whctl_rows_among(relation, star.by or star.grain, changed) %}
    {% set checks = [whctl_check('the grain is null', star.grain, whctl_with_null(rows ~ ' as facts', ['period_end'] if star.by else star.grain))] %}
    {% if changed or not whctl_is_surely_unique(relation, star.grain) %}
        {% do checks.append(whctl_check('the grain is not unique', star.grain, whctl_repeated(whctl_active(rows, star), star.grain))) %}
    {% endif %}
    {% for role in whctl_roles(star.dimensions, columns, star.occurred_at) %}
        {% set moved = progress.moved.get(role.name) if changed else none %}
        {% set suspects = '(select * from ' ~ rows ~ ' as own union all select * from ' ~ whctl_rows_of_moved(relation, star.node, role, moved) ~ ' as moved)'
            if moved else rows %}
        {% do checks.extend(whctl_role_checks(suspects, star.grain, [role])) %}
    {% endfor %}
    {% for key in star.dates %}{% do checks.append(whctl_unresolved(rows ~ ' as facts', key, 'dim_date')) %}{% endfor %}
    {% for key in star.times %}{% do checks.append(whctl_unresolved(rows ~ ' as facts', key, 'dim_time')) %}{% endfor %}
    {% if star.staging and progress.is_bare and not progress.reads_beyond_its_rows %}{% do checks.append(whctl_tie_back(rows, star, changed)) %}{% endif %}
    {% for balance in star.get('balances', []) %}
        {% set broken %}
            select * from (
                select *, lag({{ whctl_name(balance) }}, 1, 0) over (partition by {{ whctl_names(star.by) }} order by period_end) as _carried
                from {{ rows }} as facts
            ) as periods
            where not {{ whctl_agree('_carried', whctl_name('opening_' ~ balance), columns[balance]) }}
        {% endset %}
        {% do checks.append(whctl_check(balance ~ ' does not open where the last period closed', star.grain, broken)) %}
    {% endfor %}
    {{ return(checks + (whctl_core_checks(relation, star) if star.core else [])) }}
{% endmacro %}

{#- The fact has as many rows as its staging model calls for, and the same sum of each measure. -#}
{% macro whctl_tie_back(rows, star, changed) %}
    {% set input = whctl_relation(whctl_node(star.staging)) %}
    {% set columns = whctl_own_columns(input) %}
    {% set measures = {} %}
    {% for column, type in columns.items() if column | lower in star.measures | map('lower') %}{% do measures.update({column: type}) %}{% endfor %}
    {% set may_repeat = changed or not whctl_is_surely_unique(input, star.grain) %}
    {% set staged = whctl_with(whctl_fact_rows('staged', input, columns, star, changed, may_repeat), 'select * from staged') %}
    {% set totals %}select count(*) as _rows{% for name in whctl_each(measures) %}, sum({{ name }}) as {{ name }}{% endfor %}{% endset %}
    select
        {{ whctl_text('its rows or sums do not tie back to ' ~ star.staging) }} as problem,
        concat(
            {{ whctl_text((['rows'] + measures | list) | join(', ') ~ ' = ') }}, {{ whctl_key_text(['_rows'] + measures | list, 'stored') }},
            ', not ', {{ whctl_key_text(['_rows'] + measures | list, 'staged') }}
        ) as found_at
    from ({{ totals }} from {{ rows }} as facts) as stored
    cross join ({{ totals }} from ({{ staged }}) as facts) as staged
    where stored._rows <> staged._rows
        {%- for name, type in measures.items() %}
        or not {{ whctl_agree('stored.' ~ whctl_name(name), 'staged.' ~ whctl_name(name), type) }}
        {%- endfor %}
{% endmacro %}

{#- A custom fact's rows are all in its core fact, with the same keys and measures where both have them. -#}
{% macro whctl_core_checks(relation, star) %}
    {% set node = whctl_node(star.core.fact) %}
    {% set core_star, core = whctl_star(node), whctl_relation(node) %}
    {% if core_star.kind != 'fact' or core_star.grain | length != star.grain | length %}
        {% do whctl_fail('its core, ' ~ node.name ~ ', must be a fact with a grain of as many columns.') %}
    {% endif %}
    {% set columns, is_same_row = whctl_columns(relation), whctl_same(star.grain, 'custom', 'core', core_star.grain) %}
    {% do whctl_require_alike(whctl_pick(star.grain, columns, 'grain'), columns, core_star.grain, whctl_columns(core), node.name) %}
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
    {% set close = ' or coalesce(abs(' ~ one ~ ' - ' ~ other ~ ') <= 1e-6 + 1e-9 * abs(' ~ one ~ '), false)' if whctl_is_number(type) and not whctl_is_exact_number(type) else '' %}
    {{ return('(' ~ one ~ ' is not distinct from ' ~ other ~ close ~ ')') }}
{% endmacro %}
