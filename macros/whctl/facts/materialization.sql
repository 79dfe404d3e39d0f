{#- Builds a fact of any kind. It recomputes the rows whose input changed, and those whose keys a change to a dimension has made wrong. -#}
{% materialization whctl_fact, default %}
    {{ return(whctl_materialize(whctl_build_fact)) }}
{% endmaterialization %}

{% macro whctl_build_fact() %}
    {% set call = whctl_macro_call() %}
    {% set star = call.star %}
    {% do whctl_check_conformed() %}
    {% set has_log = star.staging and whctl_has_log_columns(whctl_relation(whctl_node(star.staging))) %}
    {% set logs = [whctl_input(star.staging, star.grain)] if has_log else [] %}
    {% set plan, summaries = whctl_plan(logs, sql), whctl_diff_summaries(call.summaries) %}
    {% if star.type == 'periodic' %}{% do whctl_check_periods(star, summaries) %}{% endif %}
    {% set is_incremental = plan.since is not none and call.is_bare and (has_log or star.type == 'periodic')
        and none not in summaries | map(attribute='changed') %}
    {% set miskeyed = whctl_miskeyed_by_changes(star, plan, is_incremental) %}
    {% set query = {'transaction': whctl_transactions_query, 'periodic': whctl_periodic_query, 'accumulating': whctl_accumulating_query}[star.type] %}
    {% set summed = summaries | map(attribute='query') | list %}

    {% if not is_incremental %}
        {% set changed = none %}
        {% do whctl_replace(query(star, summed, may_repeat=not (logs and whctl_is_surely_unique(logs[0].relation, star.grain))) if call.is_bare else sql) %}
    {% elif star.type == 'periodic' %}
        {% set changed = whctl_ranged(whctl_keep_changed(plan, whctl_changed_periods(star, summaries, miskeyed))) %}
        {% set replaced = 'exists (select 1 from ' ~ changed ~ ' as _changed where '
            ~ whctl_same(star.by, '_changed', whctl_own()) ~ ' and ' ~ whctl_own() ~ '.period_start >= _changed._from)' %}
    {% else %}
        {% set changes = [whctl_new_keys(logs[0].relation, star.grain, plan.since[0])] %}
        {% for rows in miskeyed %}{% do changes.append('select ' ~ whctl_names(star.grain) ~ ' from (' ~ rows ~ ') as miskeyed') %}{% endfor %}
        {% for summary in summaries %}{% do changes.append('select ' ~ whctl_names(star.grain) ~ ' from ' ~ summary.changed) %}{% endfor %}
        {% set changed = whctl_ranged(whctl_keep_changed(plan, changes | join('\nunion\n'))) %}
        {% set replaced = whctl_is_changed(star.grain, changed, whctl_own()) %}
    {% endif %}
    {% if changed %}{% do whctl_replace_facts(star, query(star, summed, changed), replaced) %}{% endif %}
    {% do whctl_cover_dates(star.dates | list, replaced if changed and whctl_is_append_only() else none) %}
    {% set stored = whctl_stored_stars() %}
    {% set since = stored.get(model.unique_id, {}).get('stamp') if changed and not whctl_has_hooks() else none %}
    {% do whctl_run(whctl_record_star({'keys': whctl_fact_keys(star), 'touched_since': since, 'where': star.where or none}, stored)) %}
    {% do whctl_save_progress(dict(plan.state, is_bare=call.is_bare, reads_beyond_its_rows=whctl_reads_beyond_its_rows()), changed) %}
{% endmacro %}

{#- Replaces rows, and stores the keys of those removed and added. From these, aggregates find the groups to
    recompute. -#}
{% macro whctl_replace_facts(star, query, where) %}
    {% set touched = whctl_kept(model.unique_id, 'touched') %}
    {% set keys = 'select distinct ' ~ (whctl_names(whctl_fact_keys(star)) or '1 as _any') ~ ' from ' ~ this ~ ' where ' ~ where %}
    {% do whctl_run('create or replace table ' ~ touched ~ ' as ' ~ keys) %}
    {% do whctl_replace(query, where) %}
    {% do whctl_run('insert into ' ~ touched ~ ' ' ~ keys) %}
{% endmacro %}
