{#- A model that summarises ordinary rows has no change log to follow. So its materialization finds the changed groups by
    comparing each summary with a copy kept from the last build. -#}

{#- Computes each summary once. For each, returns the table of what it is `now`, a `query` of that, and its rows that
    `changed`, old and new. Those are none when there is no copy of the same shape. -#}
{% macro whctl_diff_summaries(queries) %}
    {% set summaries = [] %}
    {% for query in queries %}
        {% set now = whctl_scratch('summary_' ~ loop.index, query) %}
        {% do summaries.append({'now': now, 'query': 'select * from ' ~ now, 'changed': whctl_compare_with_kept(now, loop.index)}) %}
    {% endfor %}
    {{ return(summaries) }}
{% endmacro %}

{#- Keeps a copy of a table under this name. Returns the rows that differ from the last copy, old and new, if there is one. -#}
{% macro whctl_compare_with_kept(now, name, is_wanted=true) %}
    {% set copy, columns = whctl_kept(model.unique_id, name), whctl_columns(now) %}
    {% set has_same_shape = whctl_lasting_name(now, whctl_notes('made by ' ~ model.unique_id).get(now | string)) in whctl_inspector().earlier_columns %}
    {% set is_kept = is_wanted and copy.identifier in whctl_kept_before()
        and (has_same_shape or whctl_columns(copy).items() | list == columns.items() | list) %}
    {% if not is_kept %}
        {% do whctl_run('create or replace table ' ~ copy ~ ' as select * from ' ~ now) %}
        {{ return(none) }}
    {% endif %}
    {% set query %}
        select {{ whctl_names(columns) }}, bool_or(_is_new) as _is_new
        from (select *, true as _is_new from {{ now }} union all select *, false from {{ copy }}) as either
        group by {{ whctl_names(columns) }}
        having bool_or(_is_new) = bool_and(_is_new)
    {% endset %}
    {% set differences = whctl_scratch('differences_' ~ local_md5(name | string), query) %}
    {% set query %}
        delete from {{ copy }} where {{ whctl_is_changed(columns, differences, whctl_own(copy)) }};
        insert into {{ copy }} select {{ whctl_names(columns) }} from {{ differences }} where _is_new
    {% endset %}
    {% if whctl_has_rows(differences) %}{% do whctl_run(query) %}{% endif %}
    {{ return(differences) }}
{% endmacro %}

{#- The names of the kept tables. They are listed once, since a model asks for its own before it makes them. -#}
{% macro whctl_kept_before() %}
    {% set known = whctl_notes('kept tables') %}
    {% if 'names' not in known %}
        {% do known.update({'names': whctl_run("select table_name from information_schema.tables where table_schema = '_whctl'") | map('first') | list}) %}
    {% endif %}
    {{ return(known.names) }}
{% endmacro %}

{#- A table that a model keeps from one build to the next. Publishing drops it once the model is gone. -#}
{% macro whctl_kept(node, name) %}
    {% if whctl_is_unit_test() %}{{ return(whctl_unit_test_table(name | string)) }}{% endif %}
    {{ return(api.Relation.create(database=target.database, schema='_whctl', identifier=adapter.dispatch('whctl_kept_name')(node, name | string))) }}
{% endmacro %}
