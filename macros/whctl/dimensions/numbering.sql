{#- Surrogate keys for rows that no snapshot records: placeholders, combinations of flags, and a bridge's groups.
    A pre-hook reserves a permanent number for each in _whctl.reserved_keys, and the model looks it up. -#}

{% macro whctl_is_building() %}
    {{ return(execute and flags.WHICH in ['build', 'run', 'retry']) }}
{% endmacro %}

{#- Numbers the rows of a query that have no number yet, after `last_key` if that is higher than any of them. -#}
{% macro whctl_reserve_keys(owner, rows, columns, last_key=0) %}
    insert into {{ whctl_reserved_keys() }}
    select
        {{ whctl_text(owner) }},
        {{ whctl_key_text(columns) }},
        row_number() over (order by {{ whctl_names(columns) }})
            + (select greatest({{ last_key }}, coalesce(max(member_key), 0)) from {{ whctl_reserved_keys() }} where owner = {{ whctl_text(owner) }})
    from ({{ rows }}) as members
    where {{ whctl_key_text(columns) }} not in (select member from {{ whctl_reserved_keys() }} where owner = {{ whctl_text(owner) }})
{% endmacro %}

{% macro whctl_join_reserved(owner, columns, of) -%}
inner join {{ whctl_reserved_keys() }} as reserved
    on reserved.owner = {{ whctl_text(owner) }} and reserved.member = {{ whctl_key_text(columns, of) }}
{%- endmacro %}

{% macro whctl_reserved_keys() %}
    {% set columns = 'cast(null as varchar) as owner, cast(null as varchar) as member, cast(null as bigint) as member_key' %}
    {{ return(whctl_unit_test_table('reserved_keys', columns) if whctl_is_unit_test() else '_whctl.reserved_keys') }}
{% endmacro %}

{#- Numbers a model's own combinations of these columns. The numbers follow the model to a new name. When it is given other
    columns, the old numbers are retired, since the same values would now mean something else. -#}
{% macro whctl_number_rows(star, rows, columns) %}
    {% if not whctl_is_unit_test() %}
        {% set origin, origins = {'key': star.key, 'columns': columns}, whctl_key_origins() %}
        {% set before = origins.get(model.unique_id) %}
        {% set former = [] %}
        {% for node, other in origins.items() if not before and other == origin and node not in graph.nodes %}{% do former.append(node) %}{% endfor %}
        {% if before and before.get('columns') != columns %}
            {% do whctl_run("update _whctl.reserved_keys set member = concat('retired ', member) where owner = " ~ whctl_text(model.name)) %}
        {% elif former and not whctl_run('select 1 from _whctl.reserved_keys where owner = ' ~ whctl_text(model.name) ~ ' limit 1') %}
            {% do whctl_run('update _whctl.reserved_keys set owner = ' ~ whctl_text(model.name) ~ ' where owner = ' ~ whctl_text(former[0].split('.')[2])) %}
            {% do whctl_run('delete from _whctl.key_origins where node = ' ~ whctl_text(former[0])) %}
        {% endif %}
        {% do whctl_record_key_origin(origin) %}
    {% endif %}
    {% do whctl_run(whctl_reserve_keys(model.name, rows, columns)) %}
{% endmacro %}

{#- Returns what each dimension's keys stood for when this run began: its snapshot, or its key and columns. -#}
{% macro whctl_key_origins() %}
    {% set known = whctl_notes('key origins') %}
    {% if 'all' not in known %}
        {% set origins = {} %}
        {% for node, origin in whctl_run('select node, origin from _whctl.key_origins') %}{% do origins.update({node: fromjson(origin)}) %}{% endfor %}
        {% do known.update({'all': origins}) %}
    {% endif %}
    {{ return(known.all) }}
{% endmacro %}

{% macro whctl_record_key_origin(origin) %}
    {% if whctl_key_origins().get(model.unique_id) != origin %}
        {% do whctl_run(whctl_record('key_origins', ['origin'], 'select ' ~ whctl_text(model.unique_id) ~ ', ' ~ whctl_text(tojson(origin)))) %}
    {% endif %}
{% endmacro %}
