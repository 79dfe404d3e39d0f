{#- Updates _whctl.broken_rules, which `whctl rejects` reads. It warns of open breaches, and stops the build for a
    `stop` rule.
    Only a row's present state can stop it: the log keeps a bad change for ever, so otherwise no fix at the source would
    help. -#}
{% macro whctl_report_broken(broken, key, node, is_new) %}
    {% set is_mine = 'node = ' ~ whctl_text(model.unique_id) %}
    {% if not broken %}{{ return(whctl_run('delete from _whctl.broken_rules where ' ~ is_mine)) }}{% endif %}
    {% set source, table = whctl_source_behind(node.unique_id), whctl_first_source(node.unique_id) %}
    {% set found %}
        select
            {{ whctl_text(model.unique_id) }} as node,
            {{ whctl_text(table.source_name ~ '.' ~ table.name) if table else 'cast(null as varchar)' }} as source_table,
            _rule as "rule", _action as "action", {{ whctl_key_text(key) }} as member, _columns as column_name, _text as "text", _record as record,
            _changed_at as changed_at, {{ '_batch_id' if source else 'cast(null as bigint)' }} as batch_id, _seq as seq, _is_open as is_open
        from {{ broken }}
    {% endset %}
    {% set record %}
        {% if not is_new %}
        delete from _whctl.broken_rules where {{ is_mine }};
        {% else %}
        update _whctl.broken_rules set is_open = false
        where {{ is_mine }} and is_open and exists (
            select 1 from {{ whctl_relation(node) }} as source
            where {{ is_new }} and {{ whctl_key_text(key, 'source') }} = broken_rules.member
                and (source._changed_at > broken_rules.changed_at or (source._changed_at = broken_rules.changed_at and source._seq > broken_rules.seq))
        );
        {% endif %}
        insert into _whctl.broken_rules {{ found }}
    {% endset %}
    {% do whctl_run(record) %}
    {% set still_open %}
        select "rule", "action", count(*), min(concat(member, ': ', substr("text", 1, 80)))
        from _whctl.broken_rules
        where {{ is_mine }} and is_open
        group by "rule", "action"
        order by "action" = 'stop' desc, "rule"
    {% endset %}
    {% for rule, action, count, example in whctl_run(still_open) %}
        {% set said = count ~ (' row breaks' if count == 1 else ' rows break') ~ ' the rule "' ~ rule ~ '", such as ' ~ key | join(', ') ~ ' = ' ~ example %}
        {% if action == 'stop' %}
            {% do whctl_fail(said ~ '. Fix the source, the rule or its list, or go on without such rows: `\'else\': \'quarantine\'`.') %}
        {% endif %}
        {% do exceptions.warn(model.name ~ ': ' ~ said ~ '. ' ~ ('Quarantined' if action == 'quarantine' else 'Loaded all the same') ~ ': see `whctl rejects`.') %}
    {% endfor %}
{% endmacro %}
