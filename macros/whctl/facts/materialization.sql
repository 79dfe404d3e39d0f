{#- Builds a fact of any kind. It recomputes the rows whose input changed, and those that history has moved under. -#}
{% materialization whctl_fact, default %}
    {{ return(whctl_materialize(whctl_build_fact)) }}
{% endmaterialization %}

{% macro whctl_build_fact() %}
    {% set star = whctl_star(model) %}
    {% do whctl_check_conformed() %}
    {% set has_log = star.staging and whctl_has_log_columns(whctl_relation(whctl_node(star.staging))) %}
    {% set logs = [whctl_input(star.staging, star.grain)] if has_log else [] %}
    {% set plan, watched = whctl_plan(logs, sql), whctl_watch(sql) %}
    {% if star.type == 'periodic' %}{% do whctl_check_periods(star, watched.summaries) %}{% endif %}
    {% set can_narrow = plan.since is not none and whctl_is_bare(sql) and (has_log or star.type == 'periodic')
        and none not in watched.summaries | map(attribute='changed') %}
    {% set miskeyed = whctl_moved_under(star, plan, can_narrow) %}

    {% if not can_narrow %}
        {% set changed = none %}
        {% do whctl_replace(whctl_without_repeats(watched.query, logs[0].relation, star.grain) if logs else watched.query) %}
    {% elif star.type == 'periodic' %}
        {% set changed = whctl_keep_changed(plan, whctl_changed_periods(star, watched.summaries, miskeyed)) %}
        {% set first = '(select min(_from) from ' ~ changed ~ ' as changed where ' ~ whctl_same(star.by, 'changed', 'source') ~ ')' %}
        {% set query = whctl_narrow(watched.query, star.by, changed) | replace(whctl_all_periods(), first) %}
        {% do whctl_replace_facts(star, query, 'exists (select 1 from ' ~ changed ~ ' as _changed where '
            ~ whctl_same(star.by, '_changed', whctl_own()) ~ ' and ' ~ whctl_own() ~ '.period_start >= _changed._from)') %}
    {% else %}
        {% set changes = [whctl_new_keys(logs[0].relation, star.grain, plan.since[0])] %}
        {% for rows in miskeyed %}{% do changes.append('select ' ~ whctl_names(star.grain) ~ ' from (' ~ rows ~ ') as miskeyed') %}{% endfor %}
        {% for summary in watched.summaries %}{% do changes.append('select ' ~ whctl_names(star.grain) ~ ' from ' ~ summary.changed) %}{% endfor %}
        {% set changed = whctl_keep_changed(plan, changes | join('\nunion\n')) %}
        {% do whctl_replace_facts(star, whctl_narrow(watched.query, star.grain, changed), whctl_is_changed(star.grain, changed, whctl_own())) %}
    {% endif %}
    {% do whctl_cover_dates(star.dates | list) %}
    {% set since = whctl_stored_stars().get(model.unique_id, {}).get('stamp') if changed and not whctl_has_hooks() else none %}
    {% do whctl_run(whctl_record_star({'keys': whctl_fact_keys(star), 'touched_since': since, 'where': whctl_notes('where').get(model.unique_id)})) %}
    {% do whctl_save_progress(dict(plan.state, is_bare=whctl_is_bare(sql), reads_beyond_its_rows=whctl_reads_beyond_its_rows()), changed) %}
{% endmacro %}

{#- Replaces rows, and keeps the keys of those that went and came, by which aggregates find their groups to recompute. -#}
{% macro whctl_replace_facts(star, query, where) %}
    {% set touched = whctl_kept(model.unique_id, 'touched') %}
    {% set keys = 'select distinct ' ~ (whctl_names(whctl_fact_keys(star)) or '1 as _any') ~ ' from ' ~ this ~ ' where ' ~ where %}
    {% do whctl_run('create or replace table ' ~ touched ~ ' as ' ~ keys) %}
    {% do whctl_replace(query, where) %}
    {% do whctl_run('insert into ' ~ touched ~ ' ' ~ keys) %}
{% endmacro %}
