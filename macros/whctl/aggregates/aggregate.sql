{#- In: a fact, and the levels to keep: derived dimensions, or dimensions of the fact. Out: the fact, summed to those levels.
    `levels` is a list or, where the fact uses a dimension in several roles, a mapping from the fact's keys.
    `measures` are the fact's by default, or columns, or {name: SQL}. Those in `extremes` keep their least and greatest too.
    `after` names a finer aggregate to build first, so that this one can be made from it. -#}
{% macro aggregate(fact, levels, measures=none, extremes=[], after=none) %}
{%- set levels = levels if levels is mapping else whctl_list(levels) -%}
{%- set star = {'kind': 'aggregate', 'fact': fact, 'levels': levels, 'measures': measures, 'extremes': whctl_list(extremes)} -%}
{%- do config(materialized='whctl_aggregate', meta={'whctl_star': star}) -%}
{%- if not whctl_are_built(whctl_refs([fact] + (levels.values() if levels is mapping else levels) | list + whctl_list(after))) -%}
    {{ return('select * from ' ~ whctl_ref(fact)) }}
{%- endif -%}
{%- set parts = whctl_aggregate_parts(star) -%}
{%- set rollups = whctl_rollups(parts) -%}
{{ return(whctl_generated(whctl_summary(parts, rollups=rollups), star, rollups)) }}
{% endmacro %}

{#- Returns the declaration with everything looked up: for each level its `role` in the fact, and for each measure its
    columns. -#}
{% macro whctl_aggregate_parts(star) %}
    {% set node = whctl_node(star.fact) %}
    {% set fact, columns = whctl_star(node), whctl_columns(whctl_relation(node)) %}
    {% if fact.kind != 'fact' %}{% do whctl_fail(star.fact ~ ' is not a fact that the kit built.') %}{% endif %}
    {% set roles, levels, measures = whctl_fact_keys(fact), [], [] %}
    {% for given in star.levels %}
        {% set to = star.levels[given] if star.levels is mapping else given %}
        {% set level = whctl_star(whctl_node(to)) %}
        {% set base = level.models[0] if level.kind == 'derived' else to %}
        {% set choices = roles | dictsort | selectattr(1, '==', base) | map('first') | list %}
        {% set choices = choices | select('==', given) | list if star.levels is mapping else choices %}
        {% if choices | length != 1 or level.kind == 'bridge' %}
            {% do whctl_fail(to ~ ' must be a level of just one of the dimensions of ' ~ star.fact
                ~ '. Give `levels` as a mapping from its keys: ' ~ roles | join(', ') ~ '.') %}
        {% endif %}
        {% set key = choices[0] if base == to else level.key %}
        {% do levels.append({
            'role': choices[0], 'to': to, 'base': base, 'columns': whctl_combined_columns(level) if base != to else none,
            'key': choices[0] | replace('_key', '_') ~ key if key in levels | map(attribute='key') else key,
        }) %}
    {% endfor %}
    {% set given = fact.measures | list if star.measures is none else star.measures %}
    {% for name in whctl_list(given) %}
        {% set expression = given[name] if given is mapping else whctl_pick(name, columns, 'measures')[0] %}
        {% set expression = whctl_name(expression) if expression in columns else expression %}
        {% set adds = fact.measures.get(name, {}).adds or whctl_standard_facts().get(name, {}).adds or 'fully' %}
        {% set stored = {'sum': name if adds == 'fully' else name ~ '_sum', 'count': name ~ '_count'} %}
        {% if name in star.extremes %}{% do stored.update({'min': name ~ '_min', 'max': name ~ '_max'}) %}{% endif %}
        {% do measures.append({'name': name, 'expression': expression, 'stored': stored}) %}
    {% endfor %}
    {% do whctl_pick(star.extremes, measures | map(attribute='name') | list, 'extremes') %}
    {% set names = levels | map(attribute='key') | list + ['row_count'] %}
    {% for measure in measures %}{% do names.extend(measure.stored.values()) %}{% endfor %}
    {% do whctl_require_distinct(names, 'Give `measures` as a mapping, with other names.') %}
    {% if not levels %}{% do whctl_fail('an aggregate keeps at least one level.') %}{% endif %}
    {{ return({'fact': star.fact, 'levels': levels, 'measures': measures, 'only_active': fact.keep_superseded is true}) }}
{% endmacro %}

{#- Each of a fact's keys, with the model that it points to. -#}
{% macro whctl_fact_keys(fact) %}
    {% set keys = {} %}
    {% for name, role in fact.dimensions.items() %}{% do keys.update({name: role.to}) %}{% endfor %}
    {% for name in fact.dates %}{% do keys.update({name: 'dim_date'}) %}{% endfor %}
    {% for name in fact.times %}{% do keys.update({name: 'dim_time'}) %}{% endfor %}
    {{ return(keys) }}
{% endmacro %}

{#- For each level, a query from the `_finer` keys of the fact, or of a `parent` aggregate, to the level's own `_key`. -#}
{% macro whctl_rollups(parts, parent=none, groups=none) %}
    {% set rollups = [] %}
    {% for level in parts.levels %}
        {% set finer = (parent.levels | selectattr('role', '==', level.role) | first).to if parent else level.base %}
        {% set finer_key, own_key = whctl_name(whctl_star(whctl_node(finer)).key), whctl_name(whctl_star(whctl_node(level.to)).key) %}
        {% set query -%}
select
    finer.{{ finer_key }} as _finer,
    level.{{ own_key }} as _key
from {{ whctl_relation(whctl_node(finer)) }} as finer
inner join {{ whctl_relation(whctl_node(level.to)) }} as level
    on {{ whctl_same(level.columns, 'finer', 'level') if level.columns else 'finer.' ~ finer_key ~ ' = level.' ~ own_key }}
{%- if groups %}{# DuckDB hands the range of these keys to the scan of the fact, which then skips most of it. #}
where level.{{ own_key }} in (select {{ whctl_name(level.key) }} from {{ groups }})
{%- endif %}
        {%- endset %}
        {% do rollups.append(query) %}
    {% endfor %}
    {{ return(rollups) }}
{% endmacro %}

{#- The aggregate's query, over its fact or over a finer `parent` aggregate. It computes only the groups that are in the
    table `groups`, or that meet the condition `only`. `rollups` is the result of whctl_rollups, if the caller has
    it. -#}
{% macro whctl_summary(parts, parent=none, groups=none, rollups=none, only=none) %}
{%- set keys = parts.levels | map(attribute='key') | list -%}
{%- set aliases, ctes = [], [] -%}
{%- for key, rollup in zip(keys, rollups or whctl_rollups(parts, parent, groups)) -%}
    {%- do aliases.append(whctl_cte_name(key, 'rollup')) -%}
    {%- do ctes.append(whctl_cte(aliases[-1], rollup)) -%}
{%- endfor -%}
{%- set source -%}
select
    {%- for key, alias in zip(whctl_each(keys), aliases) %}
    {{ alias }}._key as {{ key }},
    {%- endfor %}
    {{ 'row_count' if parent else '1' }} as _rows
    {%- for measure in parts.measures %}
    {%- for function in measure.stored if parent %},
    {{ whctl_name((parent.measures | selectattr('expression', '==', measure.expression) | first).stored[function]) }} as {{ whctl_cte_name('_' ~ measure.name, function) }}
    {%- else %},
    ({{ measure.expression }}) as {{ whctl_cte_name('_' ~ measure.name, 'value') }}
    {%- endfor %}
    {%- endfor %}
from {{ parent.relation if parent else whctl_relation(whctl_node(parts.fact)) }} as facts
{#- Every key resolves, so a left join gives the same rows. DuckDB estimates the calendar as tiny, so after an inner
    join to it, it would hash the whole fact. #}
{%- for level, alias in zip(parts.levels, aliases) %}
{{ 'left' if level.base == 'dim_date' else 'inner' }} join {{ alias }}
    on {{ alias }}._finer = facts.{{ whctl_name((parent.levels | selectattr('role', '==', level.role) | first).key if parent else level.role) }}
{%- endfor %}
{{- whctl_where(['facts.is_active' if parts.only_active and not parent] + (whctl_days_of_groups(parts, groups) if groups and not parent else [])) }}
{%- endset -%}
{%- set query -%}
select
    {{ whctl_lines(whctl_each(keys)) }},
    cast({{ 'sum(_rows)' if parent else 'count(*)' }} as bigint) as row_count
    {%- for measure in parts.measures %}
    {%- for function, name in measure.stored.items() %}{% set value = whctl_cte_name('_' ~ measure.name, function if parent else 'value') %},
    {{ 'cast(sum(' ~ value ~ ') as bigint)' if parent and function == 'count' else function ~ '(' ~ value ~ ')' }} as {{ whctl_name(name) }}
    {%- endfor %}
    {%- endfor %}
from source
group by {{ whctl_names(keys) }}
{%- endset -%}
{%- if groups or only -%}{#- Looking up each group is far quicker than looking up each row. -#}
    {%- set query = 'select *\nfrom ' ~ whctl_brackets(query) ~ ' as source' ~ whctl_where([whctl_is_changed(keys, groups), only]) -%}
{%- endif -%}
{{ return(whctl_with(ctes + [whctl_cte('source', source)], query)) }}
{% endmacro %}

{#- Conditions that confine the fact to the days of these groups, by which the engine can skip files. -#}
{% macro whctl_days_of_groups(parts, groups) %}
    {% set conditions = [] %}
    {% for level, rollup in zip(parts.levels, whctl_rollups(parts, groups=groups)) if level.base == 'dim_date' %}
        {% set ranges = whctl_ranges('(' ~ rollup ~ ') as days', ['_finer'], whctl_notes('days of ' ~ groups ~ ' by ' ~ level.key)) %}
        {% do conditions.extend(whctl_within(whctl_each([level.role], 'facts'), ranges)) %}
    {% endfor %}
    {{ return(conditions) }}
{% endmacro %}
