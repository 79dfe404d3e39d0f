{#- What engines do differently. Each engine's side is in ../engines. -#}

{#- A key of any columns as one text, in which ('a-b', 'c') and ('a', 'b-c') differ. -#}
{% macro whctl_key_text(names, of=none) %}
    {{ return(adapter.dispatch('whctl_key_text')(whctl_printable(names, of))) }}
{% endmacro %}

{#- Columns that can be cast to text. Trino cannot do that to bytes, so pass `names` with their types where there may be any. -#}
{% macro whctl_printable(names, of=none) %}
    {% set columns = [] %}
    {% for name, column in zip(names, whctl_each(names, of)) %}
        {% do columns.append('to_hex(' ~ column ~ ')' if names is mapping and names[name] == 'varbinary' else column) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}

{#- An aggregate that tells two sets of rows apart, whatever their order. -#}
{% macro whctl_checksum(names, where='true') %}
    {{ return(adapter.dispatch('whctl_checksum')(whctl_printable(names), where)) }}
{% endmacro %}

{#- Returns a checksum of all that a table holds. -#}
{% macro whctl_contents(relation) %}
    {{ return(whctl_run('select ' ~ whctl_checksum(whctl_columns(relation)) ~ ' from ' ~ relation)[0][0]) }}
{% endmacro %}

{#- A zoneless time in one zone, as the zoneless time in another. 9999-12-31 means "never" in any zone. -#}
{% macro whctl_rezone(time, from_zone, to_zone) %}
    {{ return(time if from_zone == to_zone else adapter.dispatch('whctl_rezone')(time, from_zone, to_zone)) }}
{% endmacro %}

{#- A table or view that lasts while this model is being built. Its size and columns are noted, to save asking for them. -#}
{% macro whctl_scratch(name, query, kind='table') %}
    {% set relation = adapter.dispatch('whctl_scratch_relation')(name) %}
    {% set made = adapter.dispatch('whctl_scratch')(relation, query, kind) %}
    {% do whctl_notes('made by ' ~ model.unique_id).update({relation | string: {
        'rows': made[0][0] if kind == 'table' else none, 'digest': local_md5(query)[:16],
    }}) %}
    {{ return(relation) }}
{% endmacro %}

{#- Whether a quick check shows that a key is unique and never null. False means only that it could not. -#}
{% macro whctl_is_surely_unique(relation, key) %}
    {{ return(adapter.dispatch('whctl_is_surely_unique')(relation, key)) }}
{% endmacro %}

{#- A table of the landing. -#}
{% macro whctl_landed(schema, name) %}
    {{ return(adapter.dispatch('whctl_landed')(schema, name)) }}
{% endmacro %}

{#- Overrides dbt's own, so that a source in the database `landing` is wherever this engine keeps that. -#}
{% macro source(source_name, table_name) %}
    {% set relation = builtins.source(source_name, table_name) %}
    {% if not execute or relation.database != 'landing' %}{{ return(relation) }}{% endif %}
    {% set landed = whctl_landed(relation.schema, relation.identifier) %}
    {{ return(relation.replace_path(database=landed.database, schema=landed.schema, identifier=landed.identifier)) }}
{% endmacro %}

{#- A dictionary that lasts for this run of dbt, for what need not be found out twice. -#}
{% macro whctl_notes(topic) %}
    {{ return(graph.setdefault('whctl ' ~ invocation_id, {}).setdefault(topic, {})) }}
{% endmacro %}

{#- Runs a statement inside the model's transaction, and returns its rows. It costs a tenth of what dbt's `statement` does.
    The comment names the warehouse that it is for. It also keeps dbt-trino from taking one line with `--` in it for none. -#}
{% macro whctl_run(query) %}
    {{ return(adapter.add_query('/* whctl ' ~ whctl_name(target.database) | replace('*', '') ~ ' */\n' ~ query)[1].fetchall()) }}
{% endmacro %}
