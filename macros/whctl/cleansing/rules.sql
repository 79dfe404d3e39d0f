{#- The rules of cleanse(). As with SQL's CHECK, a null breaks none but `required`. -#}

{% macro whctl_declared_rule(cleansing, name, given) %}
    {% set given = {'holds': given} if given is string else given %}
    {% set what = 'the rule ' ~ name %}
    {% do whctl_require_keys(given, what, optional=['column', 'required', 'min', 'max', 'matches', 'in', 'key', 'holds', 'else']) %}
    {% set columns = whctl_pick(given.get('column'), cleansing.columns, what) %}
    {% if not columns and given | reject('in', ['holds', 'else']) | list %}{% do whctl_fail(what ~ ' needs `column`.') %}{% endif %}
    {% if 'in' in given and not given.in %}{% do whctl_fail(what ~ ' has nothing `in` its list.') %}{% endif %}
    {% set conditions = [whctl_brackets(whctl_own_sql(given.holds), 2)] if given.holds else [] %}
    {% for column in columns %}
        {% set value, type = 'source.' ~ whctl_name(column), cleansing.columns[column] %}
        {% if given.required %}{% do conditions.append(value ~ ' is not null') %}{% endif %}
        {% for bound, operator in [('min', '>='), ('max', '<=')] if bound in given %}
            {% if given[bound] is number and not whctl_is_number(type) %}
                {% do whctl_fail(what ~ ' compares ' ~ column ~ ', which is ' ~ type ~ ', with a number. Cast it in staging.') %}
            {% endif %}
            {% do conditions.append(value ~ ' ' ~ operator ~ ' ' ~ whctl_literal(given[bound], type, column)) %}
        {% endfor %}
        {% if given.matches %}
            {% do conditions.append(adapter.dispatch('whctl_matches')('cast(' ~ value ~ ' as varchar)', whctl_text(given.matches))) %}
        {% endif %}
        {% if given.in and given.in is not string %}
            {% set allowed = [] %}
            {% for one in given.in %}{% do allowed.append(whctl_literal(one, type, column)) %}{% endfor %}
            {% do conditions.append(value ~ ' in (' ~ allowed | join(', ') ~ ')') %}
        {% endif %}
    {% endfor %}
    {% if given.in is string %}{% do conditions.append(whctl_is_listed(cleansing, columns, given, what)) %}{% endif %}
    {% if not conditions %}{% do whctl_fail(what ~ ' checks nothing. Give it required, min, max, matches, in or holds.') %}{% endif %}
    {% set shown = columns or whctl_mentioned(given.holds, cleansing.columns) %}
    {% set cells = [] %}
    {% for column in whctl_each(shown) %}{% do cells.append('coalesce(cast(' ~ column ~ " as varchar), 'null')") %}{% endfor %}
    {% do whctl_add_rule(cleansing, name, conditions | join(' and '), given.get('else', 'quarantine'), shown,
        "concat_ws(', ', " ~ (cells | join(', ') or "''") ~ ')') %}
{% endmacro %}

{% macro whctl_is_listed(cleansing, columns, given, what) %}
    {% set listed = whctl_list(given.get('key', columns)) %}
    {% if listed | length != columns | length %}{% do whctl_fail(what ~ ' needs a `key` of as many columns as its `column`.') %}{% endif %}
    {% set list, agreements = whctl_list_of(given.in, listed), [] %}
    {% for column, other in zip(columns, listed) %}
        {% if cleansing.columns[column] == 'varchar' %}{% do whctl_require_text(list.name, list.columns, [other | lower]) %}{% endif %}
        {% set is_text = 'varchar' in [cleansing.columns[column], list.columns[other | lower]] %}
        {% set value, type = 'listed.' ~ whctl_name(other), cleansing.columns[column] %}
        {% if not is_text and whctl_has_rows(list.relation) %}{% do whctl_require_alike([column], cleansing.columns, [other], list.columns, list.name) %}{% endif %}
        {#- A cast to a whole number would round the text 1.6 to 2. #}
        {% set is_exact = ' and try_cast(' ~ value ~ ' as double) = source.' ~ whctl_name(column) if is_text and whctl_is_exact_number(type) else '' %}
        {% do agreements.append(('try_cast(' ~ value ~ ' as ' ~ type ~ ')' if is_text else value) ~ ' = source.' ~ whctl_name(column) ~ is_exact) %}
    {% endfor %}
    {{ return('(' ~ whctl_each(columns, 'source') | join(' is null or ') ~ ' is null or exists (select 1 from ' ~ list.relation
        ~ ' as listed where ' ~ agreements | join(' and ') ~ '))') }}
{% endmacro %}

{#- Adds a rule. `text` is the SQL of what to show of a row that breaks it. -#}
{% macro whctl_add_rule(cleansing, name, holds, action, columns, text) %}
    {% if action not in ['warn', 'quarantine', 'stop'] %}
        {% do whctl_fail('`else` for the rule "' ~ name ~ '" is warn, quarantine or stop, not ' ~ action ~ '.') %}
    {% endif %}
    {% do cleansing.rules.append({
        'name': name, 'holds': holds, 'action': action, 'columns': columns, 'text': text, 'flag': '_breaks_' ~ (cleansing.rules | length + 1),
    }) %}
{% endmacro %}
