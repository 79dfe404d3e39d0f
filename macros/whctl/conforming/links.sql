{#- The links that say that records belong together: exact rules, and a seed of decisions. -#}

{#- Each record's value under each exact rule. A null or blank part agrees with nothing. -#}
{% macro whctl_rule_values(star, systems, columns, records) %}
    with states as (
        select records._record, changes.*
        from ({{ whctl_matched_changes(systems, columns) }}) as changes
        inner join {{ records }} as records on records._source = changes._source and records._source_key = changes._source_key
        where changes._op = 'upsert'
    )

    select 0 as rule_number, cast(null as bigint) as record, cast(null as varchar) as "value" where false
    {%- for rule in star.exact %}
    {%- set parts = [] %}
    union
    select {{ loop.index }}, _record, {% for part in rule.same %}{% do parts.append('_part_' ~ loop.index) %}{% endfor %}{{ whctl_key_text(parts) }}
    from (
        select _record{% for part in rule.same %}, nullif(trim(cast(({{ part }}) as varchar)), '') as _part_{{ loop.index }}{% endfor %}
        from {{ 'states' if rule.ever else records }}
    ) as parts
    where {{ parts | join(' is not null and ') }} is not null
    {%- endfor %}
{% endmacro %}

{#- The pairs that exact rules join. A value that too many share is a dummy, and joins none of them. -#}
{% macro whctl_exact_links(star, values, records) %}
    with usable as (
        select * from (select *, count(*) over (partition by rule_number, "value") as holders from {{ values }}) as counted
        where holders between 2 and {{ star.most_alike | int }}
    ),

    pairs as (
        select distinct one.rule_number, one.record as _one, other.record as _other
        from usable as one
        inner join usable as other on other.rule_number = one.rule_number and other."value" = one."value" and other.record > one.record
    )

    select 0 as rule_number, cast(null as bigint) as one, cast(null as bigint) as other, cast(null as varchar) as reason where false
    {%- for rule in star.exact %}
    union all
    select rule_number, _one, _other, {{ whctl_text(rule.name) }}
    from pairs
    where rule_number = {{ loop.index }}
        {%- if rule.and %} and exists (
            select 1 from {{ records }} as one cross join {{ records }} as other
            where (one._record = _one and other._record = _other) and (
                {{ rule.and }}
            )
        )
        {%- endif %}
    {%- endfor %}
{% endmacro %}

{% macro whctl_dummy_warnings(star, values) %}
    {% set query %}
        select rule_number, max_by("value", holders), max(holders)
        from (select rule_number, "value", count(*) as holders from {{ values }} group by rule_number, "value") as counted
        where holders > {{ star.most_alike | int }}
        group by rule_number
    {% endset %}
    {% set warnings = [] %}
    {% for number, value, holders in whctl_run(query) %}
        {% do warnings.append('the rule "' ~ star.exact[number | int - 1].name ~ '" joins none of the ' ~ holders ~ ' records with '
            ~ value ~ '. If that is a dummy value, have cleanse() blank it. If they are all one, raise `most_alike`.') %}
    {% endfor %}
    {{ return(warnings) }}
{% endmacro %}

{#- A query of the seed's decisions, with the numbers of their records. One that names a record not yet loaded is
    skipped, with a warning. -#}
{% macro whctl_decisions(star, systems, records, warnings) %}
    {% if not star.overrides %}
        {{ return('select cast(null as bigint) as one, cast(null as bigint) as other, cast(null as varchar) as decision where false') }}
    {% endif %}
    {% set seed = whctl_list_of(star.overrides, ['source', 'source_key', 'other_source', 'other_source_key', 'decision']) %}
    {% set by_name = {} %}
    {% for system in systems %}{% do by_name.update({system.name: system}) %}{% endfor %}
    {% for side in ['source', 'other_source'] %}
        {% for (name,) in whctl_run('select distinct cast("' ~ side ~ '" as varchar) from ' ~ seed.relation) %}
            {% set system = by_name.get(name) or whctl_fail(seed.name ~ ' names the source ' ~ name ~ '. Choose from: ' ~ by_name | join(', ') ~ '.') %}
            {% if system.columns[system.key[0]] == 'varchar' %}{% do whctl_require_text(seed.name, seed.columns, [side ~ '_key']) %}{% endif %}
        {% endfor %}
    {% endfor %}
    {% set query %}
        select
            one._record as one, other._record as other, {{ whctl_folded('cast(seed.decision as varchar)') }} as decision,
            {{ whctl_joined(['seed."source"', 'seed.source_key', "'and'", 'seed.other_source', 'seed.other_source_key'], ' ') }} as named
        from {{ seed.relation }} as seed
        left join {{ records }} as one on one._source = cast(seed."source" as varchar) and one._source_key = cast(seed.source_key as varchar)
        left join {{ records }} as other on other._source = cast(seed.other_source as varchar) and other._source_key = cast(seed.other_source_key as varchar)
    {% endset %}
    {% for one, other, decision, named in whctl_run(query) %}
        {% if decision not in ['together', 'apart'] %}
            {% do whctl_fail('in ' ~ seed.name ~ ', the decision for ' ~ named ~ ' must be together or apart.') %}
        {% elif one is none or other is none %}
            {% do warnings.append(seed.name ~ ' names ' ~ named ~ ', and one of those is not loaded.') %}
        {% endif %}
    {% endfor %}
    {{ return('select one, other, decision from (' ~ query ~ ') as decisions where one is not null and other is not null') }}
{% endmacro %}

{#- A table of each `_record` of a forgotten person, with that person's `_first`, or none. A model that has left the project
    is taken for this one under its former name. -#}
{% macro whctl_forgotten_records(records) %}
    {% set forgotten = none if whctl_is_unit_test() else adapter.dispatch('whctl_forgotten_matches')() %}
    {% if not forgotten %}{{ return(none) }}{% endif %}
    {% set nodes = [whctl_text(model.unique_id)] %}
    {% for (node,) in whctl_run('select distinct node from ' ~ forgotten) if node not in graph.nodes %}{% do nodes.append(whctl_text(node)) %}{% endfor %}
    {% set query %}
        select distinct records._record, min(records._record) over (partition by forgotten.person) as _first
        from {{ records }} as records
        inner join {{ forgotten }} as forgotten on forgotten.source = records._source and forgotten.source_key = records._source_key
        where forgotten.node in ({{ nodes | join(', ') }})
    {% endset %}
    {{ return(whctl_scratch('forgotten', query)) }}
{% endmacro %}
