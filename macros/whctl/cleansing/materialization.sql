{#- Builds a cleansed log. Each row keeps its `_batch_id` and `_seq`, so only those of new batches need cleansing. -#}
{% materialization whctl_cleansed, default %}
    {{ return(whctl_materialize(whctl_build_cleansed)) }}
{% endmaterialization %}

{% macro whctl_build_cleansed() %}
    {% set call = whctl_macro_call() %}
    {% if not call.is_bare %}{% do whctl_fail('cleanse() must be the whole model. Put other SQL in a model that reads this one.') %}{% endif %}
    {% set star, node = call.star, whctl_node(call.star.inputs[0].model) %}
    {% set input, lists = whctl_relation(node), [] %}
    {% for name in star.lists %}{% do lists.append(whctl_contents(whctl_relation(whctl_node(name)))) %}{% endfor %}
    {% set plan = whctl_plan([whctl_input(node.name, whctl_pick(star.key, whctl_log_columns(input), 'key'))], sql ~ lists ~ tojson(star)) %}
    {% set since = plan.since[0] if plan.since else none %}
    {% set is_new = none if since is none else 'source._batch_id > ' ~ since %}
    {% set cleansing = whctl_cleansing(star, is_new) %}

    {% for split in cleansing.split %}{% do whctl_learn_parts(split, since is none) %}{% endfor %}
    {% set broken = whctl_scratch('broken', whctl_broken(cleansing, input)) if cleansing.rules else none %}
    {% set query = whctl_cleansed_query(cleansing) %}
    {% do whctl_replace(query) if since is none else whctl_insert(query, '_batch_id > ' ~ since) %}
    {% set is_restated = whctl_numbering_origins(node.unique_id) | selectattr('resource_type', '==', 'model') | list %}
    {% do whctl_note_history(plan, not (broken and is_restated and whctl_drop_restated(cleansing.key, broken)) and since is not none) %}
    {% do whctl_report_broken(broken, cleansing.key, node, is_new) %}
    {% do whctl_save_progress(plan.state, none if since is none else '(' ~ whctl_new_keys(input, cleansing.key, since) ~ ') as changed') %}
{% endmacro %}

{#- A row for each rule that a change breaks. It `is_open` unless a later change has replaced it. -#}
{% macro whctl_broken(cleansing, input) %}
    {{ cleansing.ctes }},

    breaking as (
        select * from checked where {{ cleansing.rules | map(attribute='flag') | join(' or ') }}
    )

    select
        *,
        not exists (select 1 from {{ input }} as later where {{ whctl_same(cleansing.key, 'later', 'broken') }} and {{ whctl_is_later('later', 'broken') }}) as _is_open
    from (
        {%- for rule in cleansing.rules %}
        {{ 'union all' if not loop.first }}
        select
            {{ whctl_names(cleansing.key) }}, _changed_at, _batch_id, _seq,
            {{ whctl_text(rule.name) }} as _rule, '{{ rule.action }}' as _action, {{ whctl_text(rule.columns | join(', ')) }} as _columns,
            cast({{ rule.text }} as varchar) as _text, {{ whctl_key_text(cleansing.columns) }} as _record
        from breaking
        where {{ rule.flag }}
        {%- endfor %}
    ) as broken
{% endmacro %}

{% macro whctl_is_later(one, other) -%}
    ({{ one }}._changed_at > {{ other }}._changed_at or ({{ one }}._changed_at = {{ other }}._changed_at and {{ one }}._seq > {{ other }}._seq))
{%- endmacro %}

{#- Deletes the rows that a quarantined change restates, and returns whether there were any. A log that the kit made
    restates an instant by writing it again. The earlier row was never true, so it must not come back into force. -#}
{% macro whctl_drop_restated(key, broken) %}
    {% set rows %}
        from {{ this }}
        where exists (
            select 1 from {{ broken }} as broken
            where broken._action <> 'warn' and {{ whctl_same(key + ['_changed_at'], 'broken', whctl_own()) }}
                and broken._seq > {{ whctl_own() }}._seq
        )
    {% endset %}
    {% set is_any = whctl_run('select 1 ' ~ rows ~ ' limit 1') | length > 0 %}
    {% if is_any %}{% call whctl_changing(none) %}{% do whctl_run('delete ' ~ rows) %}{% endcall %}{% endif %}
    {{ return(is_any) }}
{% endmacro %}
