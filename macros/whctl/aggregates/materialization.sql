{#- Builds an aggregate from the smallest table that has its levels and measures. It recomputes the groups that the
    fact's last build touched, and those that a member has moved into or out of through a Type 1 change. -#}
{% materialization whctl_aggregate, default %}
    {{ return(whctl_materialize(whctl_build_aggregate)) }}
{% endmaterialization %}

{% macro whctl_build_aggregate() %}
    {% set call = whctl_macro_call() %}
    {% if not call.is_bare %}{% do whctl_fail('aggregate() must be the whole model, or it could not stand in for its fact.') %}{% endif %}
    {% set parts, stored = whctl_aggregate_parts(whctl_star(model)), whctl_stored_stars() %}
    {% for measure in parts.measures %}
        {% set found = whctl_dependencies(whctl_own_sql(measure.expression)) %}
        {% do whctl_fail('the measure ' ~ measure.name ~ ' must depend on its row alone, not on a table or the clock.') if found.tables or found.changing %}
    {% endfor %}
    {% set fact = whctl_node(parts.fact).unique_id %}
    {% set plan, summaries, parent = whctl_plan([], sql), whctl_diff_summaries(call.summaries), whctl_smallest_parent(parts, stored) %}
    {% set rollups = none if parent else summaries | map(attribute='query') | list %}
    {% set built_from = stored.get(model.unique_id, {}).get('inputs', {}).get(fact) %}
    {% set follows_on = built_from and built_from == stored.get(fact, {}).get('star', {}).get('touched_since') %}

    {% if plan.since is not none and follows_on and none not in summaries | map(attribute='changed') %}
        {% set keys = parts.levels | map(attribute='key') | list %}
        {% set changed = whctl_keep_changed(plan, whctl_touched_groups(parts, summaries, fact)) %}
        {% set regrouped = whctl_regrouped(keys, summaries) %}
        {% if not regrouped %}
            {% do whctl_replace(whctl_summary(parts, parent, changed), whctl_is_changed(keys, changed, whctl_own())) %}
        {% else %}
            {% do plan.state.update({'keeps_changed': false}) %}
            {% set query = whctl_summary(parts, parent, rollups=rollups, only=whctl_is_affected(keys, changed, regrouped, 'source')) %}
            {% do whctl_replace(query, whctl_is_affected(keys, changed, regrouped, whctl_own())) %}
        {% endif %}
    {% else %}
        {% set changed = none %}
        {% do whctl_replace(whctl_summary(parts, parent, rollups=rollups)) %}
    {% endif %}
    {% do whctl_run(whctl_record_star({'parts': parts, 'built_from': parent.name if parent else parts.fact}, stored)) %}
    {% do whctl_save_progress(plan.state, changed) %}
{% endmacro %}

{#- For each key whose level has had a member move, a query of the values that it moved from and to. -#}
{% macro whctl_regrouped(keys, summaries) %}
    {% set regrouped = {} %}
    {% for key, summary in zip(keys, summaries) if whctl_has_rows(summary.changed) %}
        {% set moved = 'select _key from ' ~ summary.changed ~ ' where _finer in (select _finer from ' ~ summary.changed ~ ' group by _finer having count(*) > 1)' %}
        {% if whctl_run(moved ~ ' limit 1') %}{% do regrouped.update({key: moved}) %}{% endif %}
    {% endfor %}
    {{ return(regrouped) }}
{% endmacro %}

{#- The condition that a group is among the `changed`, or has one of the `regrouped` values. -#}
{% macro whctl_is_affected(keys, changed, regrouped, of) %}
    {% set conditions = [whctl_is_changed(keys, changed, of)] %}
    {% for key, moved in regrouped.items() %}{% do conditions.append(of ~ '.' ~ whctl_name(key) ~ ' in (' ~ moved ~ ')') %}{% endfor %}
    {{ return('(' ~ conditions | join(' or ') ~ ')') }}
{% endmacro %}

{#- A query of the groups of the rows that the fact's last build removed or added, under both the old and the new level
    of each member. -#}
{% macro whctl_touched_groups(parts, summaries, fact) %}
    select distinct {% for level in parts.levels %}keys_{{ loop.index }}._key as {{ whctl_name(level.key) }}{{ ', ' if not loop.last }}{% endfor %}
    from {{ whctl_kept(fact, 'touched') }} as touched
    {%- for level, summary in zip(parts.levels, summaries) %}
    inner join (select * from {{ summary.now }} union select _finer, _key from {{ summary.changed }}) as keys_{{ loop.index }}
        on keys_{{ loop.index }}._finer = touched.{{ whctl_name(level.role) }}
    {%- endfor %}
{% endmacro %}

{#- Of the fact's other aggregates that are up to date, the smallest with every level and measure of this one. -#}
{% macro whctl_smallest_parent(parts, stored) %}
    {% for node, record in stored.items() | sort(attribute='1.row_count')
        if node != model.unique_id and node in graph.nodes and record.star.kind == 'aggregate'
            and record.star.fact == parts.fact and whctl_node(parts.fact).unique_id in record.inputs
            and whctl_is_fresh(node, stored) and whctl_serves(record.star.parts, parts) %}
        {% do record.star.parts.update({'relation': whctl_relation(graph.nodes[node]), 'name': graph.nodes[node].name}) %}
        {{ return(record.star.parts) }}
    {% endfor %}
    {{ return(none) }}
{% endmacro %}

{% macro whctl_serves(parent, parts) %}
    {% for level in parts.levels %}
        {% set finer = parent.levels | selectattr('role', '==', level.role) | first %}
        {% if not finer or (finer.columns and (not level.columns or level.columns | reject('in', finer.columns) | list)) %}{{ return(false) }}{% endif %}
    {% endfor %}
    {% for measure in parts.measures %}
        {% set same = parent.measures | selectattr('expression', '==', measure.expression) | first %}
        {% if not same or measure.stored | reject('in', same.stored) | list %}{{ return(false) }}{% endif %}
    {% endfor %}
    {{ return(true) }}
{% endmacro %}
