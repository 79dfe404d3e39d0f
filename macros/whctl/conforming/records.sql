{#- The records of the systems that a match() brings together. Their columns are conformed by name. -#}

{#- Each source with its `name`, `node`, `relation`, `columns` and `key`, in order of priority. -#}
{% macro whctl_systems(star) %}
    {% set systems = [] %}
    {% for source in star.sources %}
        {% set node = whctl_node(source.model) %}
        {% set columns = whctl_log_columns(whctl_relation(node)) %}
        {% do systems.append({
            'name': source.name, 'node': node, 'relation': whctl_relation(node), 'columns': columns,
            'key': whctl_pick(source.key, columns, 'the key of ' ~ source.model),
        }) %}
    {% endfor %}
    {{ return(systems) }}
{% endmacro %}

{#- The columns that are `named`, or that some `expressions` mention, each with its type. A system may lack any of them. -#}
{% macro whctl_shared_columns(systems, named, expressions, what) %}
    {% set all_columns, shared = {}, {} %}
    {% for system in systems %}
        {% for column, type in system.columns.items() if column | lower not in all_columns | map('lower') %}{% do all_columns.update({column: type}) %}{% endfor %}
    {% endfor %}
    {% for column in whctl_pick(named, all_columns, what) + whctl_mentioned(expressions | join(' '), all_columns) %}
        {% do shared.update({column: all_columns[column]}) %}
        {% for system in systems %}
            {% for own, type in system.columns.items() if own | lower == column | lower and type != shared[column]
                and not (whctl_is_number(type) and whctl_is_number(shared[column])) %}
                {% do whctl_fail(column ~ ' is ' ~ type ~ ' in ' ~ system.node.name ~ ', and ' ~ shared[column] ~ ' in an earlier source. Give it one type in staging.') %}
            {% endfor %}
        {% endfor %}
    {% endfor %}
    {{ return(shared) }}
{% endmacro %}

{#- A system's changes, with `_source`, `_source_key` and the shared columns. -#}
{% macro whctl_system_changes(system, shared, only=none) -%}
{%- set own = [] -%}
{%- for column in system.columns if column in system.key or column | lower in shared | map('lower') %}{% do own.append(column) %}{% endfor -%}
select
    {{ whctl_text(system.name) }} as _source,
    {{ whctl_source_key(system.key) }} as _source_key,
    {%- for column, type in shared.items() %}
    {{ whctl_name(column) if column | lower in own | map('lower') else 'cast(null as ' ~ type ~ ')' }} as {{ whctl_name(column) }},
    {%- endfor %}
    _op,
    _changed_at
from {{ whctl_brackets(whctl_changes(whctl_with_deleted_members(system.relation, system.node.unique_id, system.key), system.key, own, only=only)) }} as changes
{%- endmacro %}

{#- A source's key as the cross-reference writes it: the value as text, or a JSON list of several. -#}
{% macro whctl_source_key(key, of=none) %}
    {{ return('cast(' ~ whctl_names(key, of) ~ ' as varchar)' if key | length == 1 else whctl_key_text(key, of)) }}
{% endmacro %}

{#- A query of each `key` of a staging model, with the landing's batch in which it `_arrived`. A log that the kit made
    numbers its batches anew at each rebuild, so those are traced back to the rows that it was made from. After
    `--restart`, the landing still has the batch in which each key first came. -#}
{% macro whctl_arrivals(node, key) %}
{%- set origins = whctl_origins(node.unique_id).values() | list if not whctl_is_unit_test() else [] -%}
{%- set source = whctl_source_behind(node.unique_id) if origins else none -%}
{%- set star = whctl_star(origins[0]) if origins | length == 1 and source is none else {} -%}
{%- set restarted = [] -%}
{%- for table in whctl_numbering_origins(node.unique_id) if origins and not star and whctl_was_restarted(table) %}{% do restarted.append(table) %}{% endfor -%}
select
    {{ whctl_lines(whctl_each(key, 'staged')) }},
    min({{ 'earlier._arrived' if star.inputs else 'coalesce(earlier.batch_id, staged._batch_id)' if restarted else 'staged._batch_id' }}) as _arrived
from {{ whctl_relation(node) }} as staged
{%- if star.inputs %}
left join {{ whctl_relation(origins[0]) }} as origin on origin._batch_id = staged._batch_id and origin._seq = staged._seq
left join {{ whctl_brackets(whctl_arrivals(whctl_node(star.inputs[0].model), star.key)) }} as earlier on {{ whctl_same(star.key, 'earlier', 'origin') }}
{%- elif restarted %}
left join (
    {%- for table in restarted %}
    {{ 'union all' if not loop.first }}
    select landed._batch_id, landed._seq, firsts.batch_id
    from {{ whctl_relation(table) }} as landed
    inner join {{ whctl_landed('_whctl', 'first_batches') }} as firsts
        on firsts.table_id = {{ whctl_table_id(table) }} and firsts.key_text = {{ whctl_key_text(whctl_key_of(table), 'landed') }}
    {%- endfor %}
) as earlier on earlier._batch_id = staged._batch_id and earlier._seq = staged._seq
{%- endif %}
where staged._op = 'upsert'
group by {{ whctl_names(key, 'staged') }}
{% endmacro %}

{% macro whctl_was_restarted(table) %}
    {{ return(table.resource_type == 'source' and whctl_table_id(table)[1:-1] in whctl_restarts()) }}
{% endmacro %}

{#- Each table that was restarted, with the last batch of the histories that it gave up. -#}
{% macro whctl_restarts() %}
    {% set known = whctl_notes('restarts') %}
    {% if 'tables' not in known %}
        {% set query = 'select table_id, max(restarted_after) from ' ~ whctl_landed('_whctl', 'first_batches') ~ ' group by 1 order by 1' %}
        {% do known.update({'tables': dict(whctl_run(query))}) %}
    {% endif %}
    {{ return(known.tables) }}
{% endmacro %}
