{#- Lists in _whctl.ignored_changes each attempt to change a Type 0 value, and warns while the source still has the
    other value. -#}
{% macro whctl_report_type_0(input, history, changed) %}
    {% set is_mine = 'snapshot = ' ~ whctl_text(model.name) %}
    {% if not history.type_0 | reject('in', history.provenance) | list %}
        {% do whctl_run('delete from _whctl.ignored_changes where ' ~ is_mine) if not whctl_is_append_only() %}
        {{ return(none) }}
    {% endif %}
    {% set query %}
        with changes as (
            {{ whctl_member_changes(input, history, changed) }}
        )
        {% for column in history.type_0 if column not in history.provenance %}
        {{ 'union all' if not loop.first }}
        select
            {{ whctl_text(model.name) }} as snapshot, member, {{ whctl_text(column) }} as column_name,
            cast(kept as varchar) as kept, cast(attempted as varchar) as attempted, _changed_at as changed_at
        from (
            select
                {{ whctl_key_text(history.key) }} as member,
                _changed_at,
                {{ whctl_name(column) }} as attempted,
                first_value({{ whctl_name(column) }}) over by_time as kept,
                lag({{ whctl_name(column) }}) over by_time as previous
            from changes
            where _op = 'upsert' and {{ whctl_name(column) }} is not null
            window by_time as (partition by {{ whctl_names(history.key + history.generation) }} order by _changed_at)
        ) as steps
        where attempted <> kept and attempted <> previous
        {% endfor %}
    {% endset %}
    {% set attempts = whctl_scratch('attempts', query) %}
    {% set record %}
        delete from _whctl.ignored_changes
        where {{ is_mine }} {% if changed %} and member in (select {{ whctl_key_text(history.key) }} from {{ changed }}) {% endif %};
        insert into _whctl.ignored_changes select * from {{ attempts }}
    {% endset %}
    {% do whctl_run(record) %}
    {% set standing %}
        with latest as (
            {{ whctl_latest('(' ~ whctl_changes(input, history.key, history.columns, history.where,
                whctl_key_text(history.key, 'source') ~ ' in (select member from _whctl.ignored_changes where ' ~ is_mine ~ ')') ~ ') as changes', history.key) }}
        )
        select count(*) over (), ignored_changes.column_name, ignored_changes.member
        from _whctl.ignored_changes
        inner join latest on {{ whctl_key_text(history.key, 'latest') }} = ignored_changes.member and latest._op = 'upsert'
        where ignored_changes.{{ is_mine }} and ignored_changes.attempted = case ignored_changes.column_name
            {%- for column in history.type_0 %} when {{ whctl_text(column) }} then cast(latest.{{ whctl_name(column) }} as varchar){% endfor %} end
        order by ignored_changes.changed_at, ignored_changes.member
        limit 1
    {% endset %}
    {% for count, column, member in whctl_run(standing) %}
        {% do exceptions.warn(model.name ~ ': ignored ' ~ count ~ ' change' ~ ('s' if count > 1 else '')
            ~ ' to Type 0 values, such as ' ~ column ~ ' of ' ~ member ~ '. See the table _whctl.ignored_changes.') %}
    {% endfor %}
{% endmacro %}
