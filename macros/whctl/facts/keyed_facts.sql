{#- What every kind of fact shares. -#}

{#- Records the star and its dependencies. Returns whether every model that it reads is built, so that its columns are
    known. -#}
{% macro whctl_declare_fact(star, models) %}
    {% do star.update({'kind': 'fact', 'core': {'fact': star.core} if star.core is string else star.core}) %}
    {% do config(materialized='whctl_fact', meta={'whctl_star': star}) %}
    {% set names = models + (['dim_date'] if star.dates else []) + (['dim_time'] if star.times else []) %}
    {% if star.core %}
        {% do whctl_require_keys(star.core, 'core', required=['fact'], optional=['where']) %}
        {% do names.append(star.core.fact) %}
    {% endif %}
    {% if not whctl_are_built(whctl_refs(names) + whctl_role_refs(star.dimensions)) %}{{ return(false) }}{% endif %}
    {% do whctl_own_sql(star.where or none) %}
    {{ return(true) }}
{% endmacro %}

{#- In: CTEs that end in `facts`, with these columns. Out: the fact's query, with its keys and its standard facts' formulas. -#}
{% macro whctl_keyed_facts(ctes, star, columns) %}
{%- set grain = whctl_pick(star.grain, columns, 'grain') -%}
{%- set roles = whctl_roles(star.dimensions, columns, star.occurred_at) -%}
{%- set formulas = whctl_formulas(star, columns) -%}
{%- set added = star.dimensions | list + star.dates | list + star.times | list
    + (['active_from', 'active_to', 'is_active'] if star.keep_superseded else []) -%}
{%- do whctl_require_distinct(columns | list + added, 'Rename one of them.') -%}
{%- set query -%}
select
    {{ whctl_lines(whctl_each(grain, 'facts')) }}
    {%- for role in roles %},
    coalesce({{ role.alias }}._key, -1) as {{ whctl_name(role.name) }}
    {%- endfor %}
    {%- for name, column in star.dates.items() %},
    {{ whctl_indent(whctl_date_key(whctl_day(column, columns, 'facts'))) }} as {{ whctl_name(name) }}
    {%- endfor %}
    {%- for name, column in star.times.items() %},
    {{ whctl_indent(whctl_time_key(column, columns, 'facts')) }} as {{ whctl_name(name) }}
    {%- endfor %}
    {%- for column in whctl_each(columns | reject('in', grain), 'facts') %},
    {{ column }}
    {%- endfor %}
    {%- for name, formula in formulas.items() %},
    ({{ whctl_own_sql(formula) }}) as {{ whctl_name(name) }}
    {%- endfor %}
    {%- if star.keep_superseded %},
    facts._changed_at as active_from,
    coalesce(facts._until, {{ whctl_end_of_time() }}) as active_to,
    facts._until is null as is_active
    {%- endif %}
from facts
{%- for role in roles %}
{{ whctl_join_member(role) }}
{%- endfor %}
{%- endset -%}
{{ return(whctl_with(ctes + whctl_role_ctes(roles), query)) }}
{% endmacro %}

{#- Describes a model of ordinary rows, such as a fact: its `columns`, and the conditions that a row must meet to be
    `counted`. -#}
{% macro whctl_ordinary_rows(name, where=none) %}
    {% set columns = whctl_columns(whctl_relation(whctl_node(name))) %}
    {% if '_op' in columns %}
        {% do whctl_fail(name ~ ' is a change log, in which a row appears once for each change. Name a model that reads its current_rows(), or a fact() of it.') %}
    {% endif %}
    {% set conditions = ['is_active'] if 'active_from' in columns and 'is_active' in columns else [] %}
    {% if where %}{% do conditions.append(whctl_brackets(whctl_own_sql(where, is_recomputed=true))) %}{% endif %}
    {{ return({'columns': columns, 'counted': conditions}) }}
{% endmacro %}

{#- The sum of an expression over a model's rows. Integers stay 64 bits wide, which every client can read. -#}
{% macro whctl_sum(expression, name) %}
    {% set type = whctl_type_of_sum(expression, name) %}
    {{ return('cast(coalesce(sum(' ~ expression ~ '), 0) as ' ~ ('bigint' if type == 'hugeint' else type) ~ ')') }}
{% endmacro %}

{% macro whctl_type_of_sum(expression, name) %}
    {{ return(whctl_columns('(select sum(' ~ whctl_own_sql(expression, is_recomputed=true) ~ ') as total from ' ~ whctl_ref(name) ~ ')').total) }}
{% endmacro %}
