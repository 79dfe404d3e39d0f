{#- Stops the build when staging SQL has made a change log wrong: it hid a change, multiplied one, or gave rows a key
    that does not identify them. Each of these would otherwise be a wrong result and a green run.
    A staged row is traced to its origin by `_batch_id` and `_seq`. Returns whether staging kept every row and its key.
    That is the usual case, and then there is nothing to look for. `unchecked` is the rows of which that is not yet known. -#}
{% macro whctl_check_input(input, unchecked) %}
    {% set result, where = namespace(is_one_to_one=true), ' where ' ~ unchecked %}
    {% set origins = whctl_origins(input.unique_id).values() | list %}
    {% set queries = ['select ' ~ whctl_checksum(input.key + ['_batch_id', '_seq']) ~ ' from ' ~ input.relation ~ where] %}
    {% for origin in origins %}
        {% do queries.append('select ' ~ whctl_checksum(whctl_key_of(origin) + ['_batch_id', '_seq']) ~ ' from ' ~ whctl_relation(origin) ~ where) %}
    {% endfor %}
    {% set checksums = whctl_run('select (' ~ queries | join('), (') ~ ')')[0] %}
    {% for origin in origins %}
        {% set own_key, staged, landed = whctl_key_of(origin), checksums[0], checksums[loop.index] %}
        {% if landed != staged %}
            {% set result.is_one_to_one = false %}
            {% if not whctl_has_rows(input.relation) and not landed.startswith('0 ') and load_cached_relation(this) and whctl_has_rows(this) %}
                {% do whctl_fail(input.name ~ ' has no rows, though its source has. After `dbt build --empty`, build it again.') %}
            {% endif %}
            {% for problem, example in whctl_run(whctl_input_problems(input.relation, input.key, origin, own_key)) %}
                {% do whctl_fail(input.name ~ ' ' ~ whctl_input_advice(problem, example, input.key | join(', '), origin.name)) %}
            {% endfor %}
        {% endif %}
    {% endfor %}
    {{ return(result.is_one_to_one) }}
{% endmacro %}

{% macro whctl_has_rows(relation) %}
    {% set rows = whctl_notes('made by ' ~ model.unique_id).get(relation | string, {}).get('rows') %}
    {{ return((whctl_run('select 1 from ' ~ relation ~ ' limit 1') | length if rows is none else rows) > 0) }}
{% endmacro %}

{% macro whctl_input_advice(problem, example, key, origin) %}
    {% set advice = {
        'hidden': 'leaves out a later change to ' ~ example ~ ' of ' ~ origin ~ ', so its old state would stay for ever. '
            ~ 'A plain `where` or an inner join in staging does that. Keep every row in staging, and filter with '
            ~ '`where=` on fact(), after current_rows(), or with `meta.whctl.where` on the snapshot.',
        'multiplied': 'gives one change several rows for (' ~ key ~ ') = ' ~ example ~ '. A plain join to another '
            ~ 'change log does that. Join change logs with flatten() or header_lines().',
        'shared': 'has several rows of ' ~ origin ~ ' for (' ~ key ~ ') = ' ~ example ~ ', so that is not a unique key. '
            ~ 'Use the source\'s own key, or add the columns that tell them apart. If later rows update earlier ones, '
            ~ 'declare `key:` on the source. For dated status rows, use status_history().',
        'moved': 'gave (' ~ key ~ ') = ' ~ example ~ ' to a row of ' ~ origin ~ ' that no longer has it, so its old '
            ~ 'state would stay for ever. Use a key that does not change, such as the source\'s own.',
    } %}
    {{ return(advice[problem]) }}
{% endmacro %}

{% macro whctl_input_problems(input, key, origin, own_key) %}
    {% set settings = whctl_settings(origin) %}
    {#- Here each row is an event in the life of a member, and a later one may take over its key. -#}
    {% set rows_are_events = (settings.capture and adapter.whctl().technique(settings.capture).accumulates and not settings.key)
        or whctl_declared_columns(origin, settings.changed_at) | select('in', own_key) | list %}
    {#- A feed's own sequence may count per key, so there a place in the log needs the key, or failing that the time. -#}
    {% set place = ['_batch_id', '_seq'] %}
    {% set source = whctl_source_behind(origin.unique_id) %}
    {% set has_sequence = source and whctl_settings(source).sequence %}
    {% if has_sequence %}
        {% do place.extend(['_changed_at'] if own_key | reject('in', whctl_columns(input)) | list else own_key) %}
    {% endif %}
    with staged as (
        select
            {{ whctl_key_text(key) }} as key_text, _op, {{ whctl_key_text(place) if has_sequence else '_seq' }} as place, _batch_id,
            row_number() over (partition by {{ whctl_names(key) }} order by _changed_at desc, _seq desc) = 1 as is_last,
            first_value(_op) over (partition by {{ whctl_names(key) }} order by _changed_at desc, _seq desc) = 'delete'
                or count(case when _op = 'upsert' then 1 end) over (partition by {{ whctl_names(key) }}, _changed_at, _batch_id) > 1 as is_lost,
            count(*) over (partition by {{ whctl_names(key) }}, _changed_at, _batch_id, _seq) as copies
        from {{ input }}
    ),

    places as (
        select
            _batch_id, place, count(*) as staged_rows, max(copies) as copies, min(key_text) as key_text,
            bool_or(_op = 'upsert') as is_upsert, bool_or(_op = 'upsert' and is_last) as is_live, bool_or(is_lost) as is_lost
        from staged
        group by _batch_id, place
    ),

    origin as (
        select
            {{ whctl_key_text(own_key) }} as own_key_text, _op, _changed_at, _batch_id, _seq,
            {{ whctl_key_text(place) if has_sequence else '_seq' }} as place
        from {{ whctl_relation(origin) }}
    ),

    landed as (
        select
            own_key_text, origin._op, places.*,
            count(*) over (partition by origin._batch_id, origin.place) as landed_rows,
            coalesce(lag(origin._op = 'upsert' and is_upsert) over by_time, false) as follows_staged_row,
            lead(origin._seq) over by_time is null as is_last
        from origin
        left join places on places._batch_id = origin._batch_id and places.place = origin.place
        window by_time as (partition by own_key_text order by origin._changed_at, origin._seq)
    ),

    problems as (
        select 1 as priority, 'hidden' as problem, own_key_text as example from landed
        where coalesce(staged_rows, 0) < landed_rows and follows_staged_row
        union all
        select 2, case when copies > staged_rows or landed_rows > 1 then 'shared' else 'multiplied' end, key_text from landed where copies > 1
        union all
        select 3, 'shared', key_text from landed
        where is_last and _op = 'upsert' and is_upsert and not is_live {{ 'and is_lost' if rows_are_events }}
        union all
        select 4, 'moved', min(key_text) from landed where is_live group by _batch_id, place having not bool_or(is_last)
    )

    select problem, example from problems order by priority, example limit 1
{% endmacro %}
