{#- A step of cleanse(): adds the parts of a name or an address. A library finds them, once for each distinct text. -#}
{% macro whctl_step_split(cleansing, column, given) %}
    {% set given = {'as': given} if given is string else given %}
    {% do whctl_require_keys(given, 'splitting ' ~ column, required=['as'], optional=['prefix', 'else']) %}
    {% set kinds = {
        'name': ['title', 'given_name', 'middle_name', 'family_name', 'name_suffix'],
        'us_address': ['street_number', 'street', 'unit', 'city', 'state', 'postcode'],
    } %}
    {% set parts = kinds.get(given.as) or whctl_fail(column ~ ' can be split as ' ~ kinds | join(' or ') ~ ', not as ' ~ given.as ~ '.') %}
    {% set values, known = {}, whctl_kept(model.unique_id, 'parts_' ~ (cleansing.split | length + 1)) %}
    {% for part in parts %}{% do values.update({given.get('prefix', '') ~ part: ('parts.' ~ whctl_name(part), 'varchar')}) %}{% endfor %}
    {% do whctl_require_distinct(cleansing.columns | list + values | list, 'Give the parts of ' ~ column ~ ' a `prefix`.') %}
    {% set text = 'cast(source.' ~ whctl_name(column) ~ ' as varchar)' %}
    {% do cleansing.split.append({
        'kind': given.as, 'parts': parts, 'known': known,
        'texts': cleansing.ctes ~ '\nselect distinct ' ~ text ~ ' as whole from ' ~ cleansing.names[-1] ~ ' as source where trim(' ~ text ~ ") <> ''",
    }) %}
    {% set is_split = 'coalesce(' ~ whctl_names(parts, 'parts') ~ ') is not null' %}
    {% do whctl_lookup_step(cleansing, 'split', values, 'left join ' ~ known ~ ' as parts on parts.whole = ' ~ text,
        'case when not ' ~ is_split ~ ' then parts.whole end', column ~ ' can be split', column, given.get('else', 'warn')) %}
{% endmacro %}

{#- Splits the texts that have not been split yet, and stores their parts. With `is_fresh`, it first drops those
    stored. -#}
{% macro whctl_learn_parts(split, is_fresh) %}
    {% if is_fresh %}
        {% set kind = 'temp table' if not split.known.schema else 'table' %}
        {% do whctl_run('create or replace ' ~ kind ~ ' ' ~ split.known ~ ' (whole varchar, ' ~ whctl_each(split.parts) | join(' varchar, ') ~ ' varchar)') %}
    {% endif %}
    {% set unknown = whctl_scratch('unsplit', 'select whole from (' ~ split.texts ~ ') as texts except select whole from ' ~ split.known) %}
    {% if whctl_run('select 1 from ' ~ unknown ~ ' limit 1') %}
        {% set found = whctl_python('split', {'texts': unknown}, ['parts'], {'kind': split.kind, 'parts': split.parts}) %}
        {% do whctl_run('insert into ' ~ split.known ~ ' select * from ' ~ found.parts) %}
    {% endif %}
{% endmacro %}
