{#- Stops the build when staging SQL has made a change log lie: it hid a change, multiplied one, or gave rows a key
    that does not identify them. Each of these would otherwise be a wrong result and a green run.
    A staged row is traced to its origin by `_batch_id` and `_seq`. -#}
{% macro whctl_check_input(input, name, unique_id, key) %}
    {% set origins = whctl_origins(unique_id).values() | list %}
    {% set staged = whctl_run('select ' ~ whctl_checksum(key + ['_batch_id', '_seq']) ~ ' from ' ~ input)[0][0] %}
    {% for origin in origins %}
        {% set own_key = whctl_star(origin).key or whctl_declared_columns(origin, whctl_settings(origin).key) or ['_row_id'] %}
        {% set landed = 'select ' ~ whctl_checksum(own_key + ['_batch_id', '_seq']) ~ ' from ' ~ whctl_relation(origin) %}
        {#- Usually staging keeps every row and its key, and then there is nothing to look for. -#}
        {% if whctl_run(landed)[0][0] != staged %}
            {% for problem, example in whctl_run(whctl_input_problems(input, key, origin, own_key)) %}
                {% do whctl_fail(name ~ ' ' ~ whctl_input_advice(problem, example, key | join(', '), origin.name)) %}
            {% endfor %}
        {% endif %}
    {% endfor %}
{% endmacro %}

{% macro whctl_input_advice(problem, example, key, origin) %}
    {% set advice = {
        'hidden': 'leaves out a later change to ' ~ example ~ ' of ' ~ origin ~ ', so its old state would stay for ever. '
            ~ 'A plain `where` or an inner join in staging does that. Keep every row in staging, and filter with '
            ~ '`where=` on fact(), or `meta.whctl.where` on the snapshot.',
        'multiplied': 'gives one change several rows for (' ~ key ~ ') = ' ~ example ~ '. A plain join to another '
            ~ 'change log does that. Join change logs with flatten() or header_lines().',
        'shared': 'has several rows of ' ~ origin ~ ' for (' ~ key ~ ') = ' ~ example ~ ', so that is not a unique key. '
            ~ 'Add the columns that tell them apart. For dated status rows, use status_history().',
        'moved': 'gave (' ~ key ~ ') = ' ~ example ~ ' to a row of ' ~ origin ~ ' that no longer has it, so its old '
            ~ 'state would stay for ever. Use a key that does not change, such as the source\'s own.',
    } %}
    {{ return(advice[problem]) }}
{% endmacro %}

{% macro whctl_input_problems(input, key, origin, own_key) %}
    {% set settings = whctl_settings(origin) %}
    {#- Here each row is an event in the life of a member, and a later one may take over its key. -#}
    {% set rows_are_events = (settings.capture == 'append' and not settings.key)
        or whctl_declared_columns(origin, settings.changed_at) | select('in', own_key) | list %}
    with staged as (
        select
            {{ whctl_key_text(key) }} as key_text, _op, _batch_id, _seq,
            row_number() over (partition by {{ whctl_names(key) }} order by _changed_at desc, _seq desc) = 1 as is_last,
            count(*) over (partition by {{ whctl_names(key) }}, _changed_at, _batch_id) as in_its_batch,
            count(*) over (partition by {{ whctl_names(key) }}, _changed_at, _batch_id, _seq) as copies
        from {{ input }}
    ),

    places as (
        select
            _batch_id, _seq, count(*) as staged_rows, max(copies) as copies, min(key_text) as key_text,
            bool_or(_op = 'upsert') as is_upsert, bool_or(_op = 'upsert' and is_last) as is_live,
            max(in_its_batch) as in_its_batch
        from staged
        group by _batch_id, _seq
    ),

    landed as (
        select
            {{ whctl_key_text(own_key, 'origin') }} as own_key_text, origin._op, places.*,
            coalesce(staged_rows, 0) < count(*) over (partition by origin._batch_id, origin._seq) as is_hidden,
            coalesce(lag(origin._op = 'upsert' and is_upsert) over by_time, false) as follows_staged_row,
            lead(origin._seq) over by_time is null as is_last
        from {{ whctl_relation(origin) }} as origin
        left join places on places._batch_id = origin._batch_id and places._seq = origin._seq
        window by_time as (partition by {{ whctl_names(own_key, 'origin') }} order by origin._changed_at, origin._seq)
    ),

    problems as (
        select 1 as priority, 'hidden' as problem, own_key_text as example from landed where is_hidden and follows_staged_row
        union all
        select 2, 'multiplied', key_text from landed where copies > 1
        union all
        select 3, 'shared', key_text from landed
        where is_last and _op = 'upsert' and is_upsert and not is_live {{ 'and in_its_batch > 1' if rows_are_events }}
        union all
        select 4, 'moved', min(key_text) from landed where is_live group by _batch_id, _seq having not bool_or(is_last)
    )

    select problem, example from problems order by priority, example limit 1
{% endmacro %}
