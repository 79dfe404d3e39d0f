{#- Builds a change log from other change logs. Like a landed log it is append-only, so its readers can be incremental:
    when a late change alters a key's past, new rows are appended for the instants that now read differently. -#}
{% materialization whctl_log, default %}
    {{ return(whctl_materialize(whctl_build_log)) }}
{% endmaterialization %}

{% macro whctl_build_log() %}
    {% set call = whctl_macro_call() %}
    {% if not call.is_bare %}
        {% do whctl_fail('a macro that joins or redates change logs must be the whole model. Put other SQL in a model that reads this one.') %}
    {% endif %}
    {% set star = whctl_star(model) %}
    {% set inputs = [] %}
    {% for input in star.inputs %}{% do inputs.append(whctl_input(input.model, input.key)) %}{% endfor %}
    {% set plan, summaries, relations = whctl_plan(inputs, sql), whctl_diff_summaries(call.summaries), inputs | map(attribute='relation') | list %}
    {% set batch = 'cast(' ~ plan.batches | max ~ ' as bigint)' %}
    {% if not plan.since or none in summaries | map(attribute='changed') %}
        {% set changed = none %}
    {% else %}
        {% set changed = whctl_ranged(whctl_scratch('changed',
            whctl_changed_members(star, summaries[0], plan.since) if star.match else whctl_log_changes(star, relations, plan.since))) %}
    {% endif %}
    {% set query %}
        {% if changed %}
            select *, {{ batch }}, (select coalesce(max(_seq), 0) from {{ this }}) + row_number() over ()
            from ({{ whctl_restated(whctl_scratch('wanted', whctl_log_query(call.star, summaries, whctl_is_changed(star.key, changed))), star.key, changed) }}) as restated
        {% else %}
            select *, {{ batch }} as _batch_id, row_number() over () as _seq
            from (
                {{ whctl_log_query(call.star, summaries) if summaries else sql }}
            ) as changes
        {% endif %}
    {% endset %}
    {% do whctl_insert(query, '_batch_id = ' ~ batch) if changed else whctl_replace(query) %}
    {% do whctl_note_history(plan, changed and (plan.batches | max > plan.since | max or not whctl_has_rows(changed))) %}
    {% do whctl_save_progress(plan.state, changed) %}
{% endmacro %}

{% macro whctl_log_query(star, summaries, only=none) %}
    {% if star.match %}{{ return(whctl_survivors_query(star, summaries[0].query, only)) }}{% endif %}
    {{ return({'join': whctl_join_query, 'rekeyed': whctl_rekeyed_query, 'status_history': whctl_status_query}[star.made_by](star, only)) }}
{% endmacro %}

{#- A query of the keys that a new change in any input can affect. -#}
{% macro whctl_log_changes(star, relations, since) %}
    {% for input in star.inputs %}
        {{ 'union' if not loop.first }}
        select distinct {{ whctl_names(star.key) }}
        from {{ relations[0] if loop.first else this }} as reached
        where exists (
            select 1 from {{ relations[loop.index0] }} as changes
            where changes._batch_id > {{ since[loop.index0] }}
                and {{ whctl_same(input.get('on', input.key), 'reached', 'changes', input.key) }}
        )
    {% endfor %}
{% endmacro %}

{#- A query of the rows to append so that the log agrees with `wanted` at every instant of the changed keys. -#}
{% macro whctl_restated(wanted, key, changed) %}
    {% set columns = whctl_log_columns(this) %}
    with written as (
        {{ whctl_changes(this, key, columns, only=whctl_is_changed(key, changed, 'source')) }}
    ),

    periods as (
        select *, lead(_changed_at) over (partition by {{ whctl_names(key) }} order by _changed_at) as _until
        from {{ wanted }}
    ),

    at_written_instants as (
        select
            {%- for column in whctl_each(columns) %}
            case when periods._op is null then written.{{ column }} else periods.{{ column }} end,
            {%- endfor %}
            coalesce(periods._op, 'delete'),
            written._changed_at
        from written
        left join periods
            on {{ whctl_same(key, 'written', 'periods') }}
            and periods._changed_at <= written._changed_at
            and (periods._until is null or periods._until > written._changed_at)
    )

    (select * from {{ wanted }} union all select * from at_written_instants)
    except
    select * from written
{% endmacro %}
