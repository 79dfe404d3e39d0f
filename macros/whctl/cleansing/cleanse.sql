{#- In: a change log. Out: the same changes, tidied by each step in turn, less those that a rule quarantines.
    A step rewrites or adds columns, and may bring a rule of its own, such as "every code is mapped". -#}
{% macro cleanse(staging, key, dummies={}, split={}, decode={}, defaults={}, units={}, currencies={}, rules={}) %}
    {% set steps = {
        'dummies': dummies, 'decode': decode, 'split': split, 'defaults': defaults, 'units': units, 'currencies': currencies, 'rules': rules,
    } %}
    {% set lists = [] %}
    {% for step, entries in steps.items() %}
        {% if entries is not mapping %}{% do whctl_fail('`' ~ step ~ '` must hold keys and values.') %}{% endif %}
        {% for entry in entries.values() if step in ['decode', 'units', 'currencies', 'rules'] and entry is mapping %}
            {% for name in [entry.get('with'), entry.get('in')] if name is string %}{% do lists.append(name) %}{% endfor %}
        {% endfor %}
    {% endfor %}
    {% set star = {
        'kind': 'log', 'key': whctl_list(key), 'inputs': [{'model': staging, 'key': whctl_list(key)}],
        'steps': steps, 'lists': lists | unique | list,
    } %}
    {% do config(materialized='whctl_cleansed', meta={'whctl_star': star}) %}
    {% if not whctl_are_built(whctl_refs([staging] + star.lists)) %}{{ return('select * from ' ~ whctl_ref(staging)) }}{% endif %}
    {% set cleansing = whctl_cleansing(star) %}
    {% for split in cleansing.split if whctl_is_unit_test() %}{% do whctl_learn_parts(split, true) %}{% endfor %}
    {{ return(whctl_generated(whctl_cleansed_query(cleansing), star)) }}
{% endmacro %}

{% macro whctl_cleansed_query(cleansing) -%}
{%- set passes = [] -%}
{%- for rule in cleansing.rules if rule.action != 'warn' %}{% do passes.append('not ' ~ rule.flag) %}{% endfor -%}
{{ cleansing.ctes }}

select
    {{ whctl_lines(whctl_each(cleansing.columns) + ['_op', '_changed_at', '_batch_id', '_seq']) }}
from checked
{{- whctl_where(passes) }}
{%- endmacro %}

{#- Returns the `ctes` that end in `checked`, its `columns`, its `rules`, each with a `flag` column there, and the
    columns to be `split`. The CTEs have only the changes that meet `only`. -#}
{% macro whctl_cleansing(star, only=none) %}
    {% set input = whctl_relation(whctl_node(star.inputs[0].model)) %}
    {% set cleansing = {'columns': whctl_log_columns(input), 'hidden': [], 'rules': [], 'split': [], 'names': ['changes']} %}
    {% do cleansing.update({
        'key': whctl_pick(star.key, cleansing.columns, 'key'),
        'ctes': 'with changes as (\n    select * from ' ~ input ~ ' as source' ~ whctl_where([only], 1) ~ '\n)',
    }) %}
    {% for step, add in [
        ('dummies', whctl_step_dummies), ('split', whctl_step_split), ('decode', whctl_step_decode),
        ('defaults', whctl_step_default), ('units', whctl_step_units), ('currencies', whctl_step_currency),
    ] %}
        {% for name, given in star.steps[step].items() %}
            {% do add(cleansing, whctl_pick(name, cleansing.columns, '`' ~ step ~ '`')[0], given) %}
        {% endfor %}
    {% endfor %}
    {% for name, given in star.steps.rules.items() %}{% do whctl_declared_rule(cleansing, name, given) %}{% endfor %}
    {% set flags = {} %}
    {% for rule in cleansing.rules %}
        {% do flags.update({rule.flag: "source._op = 'upsert' and not coalesce(" ~ rule.holds ~ ', true)'}) %}
    {% endfor %}
    {% do whctl_step(cleansing, 'checked', hidden=flags) %}
    {{ return(cleansing) }}
{% endmacro %}

{#- Adds a CTE that reads the last one as `source`. `values` maps a column to its new SQL and type. `hidden` adds
    columns that only the rules use. -#}
{% macro whctl_step(cleansing, name, values={}, hidden={}, joins='') %}
    {% for column in values if column in cleansing.key %}
        {% do whctl_fail('it cannot change ' ~ column ~ ', which is in its key. Copy that column in staging, and change the copy.') %}
    {% endfor %}
    {% set name = name if name == 'checked' else whctl_cte_name(values | first, name, cleansing.names) %}
    {% for column, (value, type) in values.items() %}{% do cleansing.columns.update({column: type}) %}{% endfor %}
    {% set cte -%}
{{ name }} as (
    select
        {%- for column in cleansing.columns %}
        {{ values[column][0] ~ ' as ' if column in values else 'source.' }}{{ whctl_name(column) }},
        {%- endfor %}
        {%- for column in cleansing.hidden %}
        source.{{ column }},
        {%- endfor %}
        {%- for column, value in hidden.items() %}
        {{ value }} as {{ column }},
        {%- endfor %}
        source._op,
        source._changed_at,
        source._batch_id,
        source._seq
    from {{ cleansing.names[-1] }} as source
    {%- if joins %}
    {{ joins | trim }}
    {%- endif %}
)
    {%- endset %}
    {% do cleansing.hidden.extend(hidden) %}
    {% do cleansing.names.append(name) %}
    {% do cleansing.update({'ctes': cleansing.ctes ~ ',\n\n' ~ cte}) %}
{% endmacro %}

{#- Adds a step whose lookup can fail, and a rule for that. `missing` is the SQL of what was not found, or null when all
    is well. -#}
{% macro whctl_lookup_step(cleansing, name, values, joins, missing, rule, column, action) %}
    {% set hidden = '_missing_' ~ (cleansing.rules | length + 1) %}
    {% do whctl_step(cleansing, name, values, {hidden: missing}, joins) %}
    {% do whctl_add_rule(cleansing, rule, 'source.' ~ hidden ~ ' is null', action, [column], hidden) %}
{% endmacro %}

{#- Describes a seed or model that a step looks things up in, and checks that it has the `required` columns. -#}
{% macro whctl_list_of(name, required) %}
    {% set relation = whctl_relation(whctl_node(name)) %}
    {% set columns = {} %}
    {% for column, type in whctl_columns(relation).items() %}{% do columns.update({column | lower: type}) %}{% endfor %}
    {% if '_op' in columns %}
        {% do whctl_fail(name ~ ' is a change log, in which a row appears once for each change. Name a model that reads its current_rows(), or a fact() of it.') %}
    {% endif %}
    {% for column in required if column | lower not in columns %}
        {% do whctl_fail(name ~ ' needs the columns ' ~ required | join(', ') ~ '.') %}
    {% endfor %}
    {{ return({'name': name, 'relation': relation, 'columns': columns, 'is_seed': whctl_node(name).resource_type == 'seed'}) }}
{% endmacro %}

{#- Stops the build when a list has two different values for one entry. -#}
{% macro whctl_require_one_meaning(list, things, meaning) %}
    {% set query %}
        select thing
        from (select distinct {{ whctl_joined(things, ' ') }} as thing, {{ meaning }}
        from {{ list.relation }} as listed) as meanings
        group by thing having count(*) > 1 order by 1 limit 1
    {% endset %}
    {% for (thing,) in whctl_run(query) %}{% do whctl_fail(list.name ~ ' lists ' ~ thing ~ ' twice, with different values. Keep one.') %}{% endfor %}
{% endmacro %}
