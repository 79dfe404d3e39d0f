{#- Builds a cross-reference. It matches all the records again when any matched value, rule or decision has changed, and
    otherwise leaves the table alone. -#}
{% materialization whctl_match, default %}
    {{ return(whctl_materialize(whctl_build_match)) }}
{% endmaterialization %}

{% macro whctl_build_match() %}
    {% if not whctl_macro_call().is_bare %}{% do whctl_fail('match() must be the whole model.') %}{% endif %}
    {% set star = whctl_star(model) %}
    {% set systems = whctl_systems(star) %}
    {% set inputs = [] %}
    {% for system in systems %}{% do inputs.append(whctl_input(system.node.name, system.key)) %}{% endfor %}
    {% set plan = whctl_plan(inputs, sql ~ tojson(star) ~ (whctl_contents(whctl_relation(whctl_node(star.overrides))) if star.overrides else '')) %}
    {% if plan.since == plan.batches %}{{ return(whctl_leave_matched(plan, plan.before.matched, plan.before.warnings)) }}{% endif %}

    {% set matching = whctl_matching(star, sql) %}
    {% set matched = [whctl_contents(matching.records), whctl_contents(matching.exact), whctl_contents(matching.decisions)] %}
    {% if plan.since and plan.before.matched == matched %}{{ return(whctl_leave_matched(plan, matched, matching.warnings)) }}{% endif %}

    {% set kept_ids = whctl_ids_kept_through_restarts(star, matching.records, plan.before) %}
    {% do whctl_replace(whctl_cross_reference(star, matching, kept_ids)) %}
    {% do whctl_record_doubtful(matching.found.doubtful, matching.records, whctl_matched_columns(star, systems)) %}
    {% do whctl_end_matching(plan, matched, matching.warnings, none) %}
{% endmacro %}

{#- Makes and returns the scratch tables of the `records`, the `exact` links between them and the `decisions`, with
    `warnings`. -#}
{% macro whctl_matching(star, query) %}
    {% set systems, records, warnings = whctl_systems(star), whctl_scratch('records', query), [] %}
    {% set columns, forgotten = whctl_matched_columns(star, systems), whctl_forgotten_records(records) %}
    {% set values = whctl_rule_values(star, systems, columns, records) %}
    {% set decisions = whctl_decisions(star, systems, records, warnings) %}
    {% if forgotten %}
        {#- What is left of a forgotten person must match nobody else, and their records stay together as they were. #}
        {% do whctl_run('update ' ~ records ~ ' set ' ~ whctl_each(columns) | join(' = null, ') ~ ' = null where _record in (select _record from ' ~ forgotten ~ ')') if columns %}
        {% set values = 'select * from (' ~ values ~ ') as rule_values where record not in (select _record from ' ~ forgotten ~ ')' %}
        {% set decisions = decisions ~ "\nunion all\nselect _first, _record, 'together' from " ~ forgotten ~ ' where _first <> _record' %}
    {% endif %}
    {% set values = whctl_scratch('values', values) %}
    {{ return({
        'records': records,
        'exact': whctl_scratch('exact', whctl_exact_links(star, values, records)),
        'decisions': whctl_scratch('decisions', decisions),
        'warnings': warnings + whctl_dummy_warnings(star, values),
    }) }}
{% endmacro %}

{#- Groups the records, and returns the query of the cross-reference. -#}
{% macro whctl_cross_reference(star, matching, kept_ids=none) %}
    {% set inputs = {'records': matching.records, 'exact': matching.exact, 'decisions': matching.decisions} %}
    {% set found = whctl_python('match', inputs, ['groups', 'doubtful'], {
        'kinds': star.probable, 'threshold': star.threshold, 'review_from': star.review_from,
    }) %}
    {% do matching.update({'found': found}) %}
    with identified as (
        select _record, _source, _source_key, {{ 'coalesce(kept.id, ' ~ whctl_own_id() ~ ')' if kept_ids else whctl_own_id() }} as id
        from {{ matching.records }} as records
        {%- if kept_ids %}
        left join {{ kept_ids }} as kept on kept.source = records._source and kept.source_key = records._source_key
        {%- endif %}
    )

    select
        own._source as source, own._source_key as source_key, root.id as {{ whctl_name(star.id) }},
        found.score, found.reason, matched._source as matched_source, matched._source_key as matched_key, own.id as own_id
    from {{ found.groups }} as found
    inner join identified as own on own._record = found.record
    inner join identified as root on root._record = found.root
    left join identified as matched on matched._record = found.matched
    order by found.record
{% endmacro %}

{% macro whctl_own_id() %}
    {{ return(adapter.dispatch('whctl_digest')(whctl_key_text(['_source', '_source_key']))) }}
{% endmacro %}

{#- Keeps groups' ids through a restart, which forgets the records that their source has deleted. Where one of those
    gave a group its id, the group's oldest remaining record keeps that id as its own. Returns a table of those records,
    or none. -#}
{% macro whctl_ids_kept_through_restarts(star, records, before) %}
    {% if not whctl_restarts() %}{{ return(none) }}{% endif %}
    {% set kept = whctl_kept(model.unique_id, 'ids') %}
    {% do whctl_run('create table if not exists ' ~ kept ~ ' (source varchar, source_key varchar, id varchar)') %}
    {% set id = whctl_name(before.get('id', star.id)) %}
    {% set orphaned %}
        insert into {{ kept }}
        select min_by(stored.source, records._record), min_by(stored.source_key, records._record), stored.{{ id }}
        from {{ this }} as stored
        inner join {{ records }} as records on records._source = stored.source and records._source_key = stored.source_key
        where not exists (select 1 from {{ kept }} as kept where kept.source = stored.source and kept.source_key = stored.source_key)
        group by stored.{{ id }}
        having not bool_or(stored.own_id = stored.{{ id }}) and stored.{{ id }} not in (
            select id from {{ kept }} as kept inner join {{ records }} as records on records._source = kept.source and records._source_key = kept.source_key
        )
    {% endset %}
    {% if before and before.get('restarts', {}) != whctl_restarts() and load_cached_relation(this) is not none %}{% do whctl_run(orphaned) %}{% endif %}
    {% do whctl_run('delete from ' ~ kept ~ ' where id in (select ' ~ whctl_own_id() ~ ' from ' ~ records ~ ')') %}
    {{ return(kept) }}
{% endmacro %}

{% macro whctl_leave_matched(plan, matched, warnings) %}
    {% do store_raw_result('main', message='nothing to match', code='OK', rows_affected=0) %}
    {% do whctl_end_matching(plan, matched, warnings, '(select 1 where false) as changed') %}
{% endmacro %}

{% macro whctl_end_matching(plan, matched, warnings, changed) %}
    {% for warning in warnings %}{% do exceptions.warn(model.name ~ ': ' ~ warning) %}{% endfor %}
    {% for (count,) in whctl_run('select count(*) from _whctl.doubtful_pairs where node = ' ~ whctl_text(model.unique_id)) if count %}
        {% do exceptions.warn(model.name ~ ': ' ~ count ~ (' pair of records is' if count == 1 else ' pairs of records are')
            ~ ' doubtful, and left apart. Review the table _whctl.doubtful_pairs.') %}
    {% endfor %}
    {% do whctl_save_progress(dict(plan.state, matched=matched, warnings=warnings, id=whctl_star(model).id, restarts=whctl_restarts()), changed) %}
{% endmacro %}

{#- Lists in _whctl.doubtful_pairs the records that may be one but were not joined. -#}
{% macro whctl_record_doubtful(doubtful, records, columns) %}
    {% set pairs %}
        select
            {{ whctl_text(model.unique_id) }} as node, one._source as source, one._source_key as source_key,
            other._source as other_source, other._source_key as other_source_key, doubtful.score, doubtful.reason,
            {{ whctl_key_text(columns or ['_source_key'], 'one') }} as record, {{ whctl_key_text(columns or ['_source_key'], 'other') }} as other_record
        from {{ doubtful }} as doubtful
        inner join {{ records }} as one on one._record = doubtful.one
        inner join {{ records }} as other on other._record = doubtful.other
    {% endset %}
    {% do whctl_run('delete from _whctl.doubtful_pairs where node = ' ~ whctl_text(model.unique_id) ~ ';\ninsert into _whctl.doubtful_pairs ' ~ pairs) %}
{% endmacro %}
