{#- Builds a fact() model. It recomputes the grains that changed, and those that history has moved under. -#}
{% materialization whctl_fact, default %}
    {{ return(whctl_materialize(whctl_build_fact)) }}
{% endmaterialization %}

{% macro whctl_build_fact() %}
    {% set star = whctl_star(model) %}
    {% set staging = whctl_node(star.staging) %}
    {% set input = whctl_relation(staging) %}
    {% set columns = whctl_log_columns(input) %}
    {% set grain = whctl_pick(star.grain, columns, 'grain') %}
    {% do whctl_check_input(input, staging.name, staging.unique_id, grain) %}

    {% set plan = whctl_plan([input], sql) %}
    {% set changes = [whctl_new_keys(input, grain, plan.since[0])] if plan.since else [] %}
    {% do plan.state.update({'members': {}}) %}
    {% for role in whctl_roles(star, columns) %}
        {% set members = 'select ' ~ whctl_checksum([role.key, 'valid_from'] + role.natural_key) ~ ' from ' ~ role.relation %}
        {% do plan.state.members.update({role.name: whctl_run(members)[0][0]}) %}
        {% if plan.since and plan.state.members[role.name] != plan.before.members[role.name] %}
            {% do changes.append('select ' ~ whctl_names(grain) ~ ' from (' ~ whctl_miskeyed(this, role) ~ ') as miskeyed') %}
        {% endif %}
    {% endfor %}

    {% set can_narrow = plan.since and whctl_is_bare(sql) and whctl_is_settled(star.where) %}
    {% set changed = whctl_scratch('changed', changes | join('\nunion\n')) if can_narrow else none %}
    {% do whctl_replace(whctl_narrow(sql, grain, changed) if changed else sql, grain, changed) %}
    {% do whctl_cover_dates(star.dates | list) %}
    {% do whctl_save_progress(plan.state, changed) %}
{% endmacro %}
