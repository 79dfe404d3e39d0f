{#- What every kit materialization does around its own statements, which all commit together. -#}
{% macro whctl_materialize(build) %}
    {% set target_relation = this.incorporate(type='table') %}
    {% set existing = load_cached_relation(this) %}
    {% if existing is not none and not existing.is_table %}{% do adapter.drop_relation(existing) %}{% endif %}
    {% do run_hooks(pre_hooks, inside_transaction=false) %}
    {% do run_hooks(pre_hooks, inside_transaction=true) %}
    {% if config.get('sql_header') %}{% do whctl_run(config.get('sql_header')) %}{% endif %}
    {% if flags.EMPTY and load_cached_relation(this) is not none %}
        {#- A dry run on empty inputs must not wipe the record of surrogate keys. -#}
        {% do store_raw_result('main', message='left as it is', code='OK', rows_affected=0) %}
    {% else %}
        {% do whctl_notes('own columns').update({model.unique_id: {}}) %}
        {% do build() %}
        {% set columns = whctl_notes('own columns').pop(model.unique_id) %}
        {% if columns and not whctl_inspector().has_other_writers %}{# No hook will alter them. #}
            {% do whctl_notes('columns').update(columns) %}
            {% do whctl_inspector().columns.update({model.unique_id: columns.values() | first}) %}
        {% endif %}
    {% endif %}
    {% do run_hooks(post_hooks, inside_transaction=true) %}
    {% do apply_grants(target_relation, config.get('grants'), should_revoke=existing is not none) %}
    {% do persist_docs(target_relation, model) %}
    {% do adapter.dispatch('whctl_finish')() %}
    {% do adapter.commit() %}
    {% do run_hooks(post_hooks, inside_transaction=false) %}
    {{ return({'relations': [target_relation]}) }}
{% endmacro %}

{#- Replaces the rows that meet `where` with the query's, or with no `where` the whole table. `where` calls them whctl_own().
    `at_once` is for rows that could not be made again if a crash came between deleting and inserting. -#}
{% macro whctl_replace(query, where=none, at_once=false) %}
    {% call whctl_changing(where) %}{% call statement('main') %}
        {% if not where %}
            {{ whctl_create(query) }}
        {% elif at_once and not adapter.dispatch('whctl_has_transactions')() %}
            create or replace table {{ this }} as select * from {{ this }} where not ({{ where }}) union all
            {{ query }}
        {% else %}
            delete from {{ this }} where {{ where }};
            insert into {{ this }}
            {{ query }}
        {% endif %}
    {% endcall %}{% endcall %}
    {% if not where %}
        {% do whctl_notes('own columns').get(model.unique_id, {}).clear() %}
        {% do create_indexes(this) %}
    {% endif %}
{% endmacro %}

{#- Adds the query's rows, each of which meets `where`. -#}
{% macro whctl_insert(query, where) %}
    {% call whctl_changing(where) %}{% call statement('main') %}insert into {{ this }}
        {{ query }}
    {% endcall %}{% endcall %}
{% endmacro %}

{#- Under an enforced contract, the table has the declared types and constraints. Its columns keep the kit's order. -#}
{% macro whctl_create(query) %}
    {% set layout = adapter.dispatch('whctl_layout')(whctl_star(model), query) %}
    {% if not (config.get('contract') and config.get('contract').enforced) %}
        create or replace table {{ this }} {{ layout }} as
    {% else %}
        {% do get_assert_columns_equivalent(query) %}
        {% set declared = {} %}
        {% for name in whctl_pick(get_columns_in_query(query), model.columns, 'the contract') %}
            {% do declared.update({name: dict(model.columns[name], quote=true)}) %}
        {% endfor %}
        create or replace table {{ this }} (
            {{ (adapter.render_raw_columns_constraints(declared) + adapter.render_raw_model_constraints(model.constraints)) | join(',\n') }}
        ) {{ layout }};
        insert into {{ this }}
    {% endif %}
    {{ query }}
{% endmacro %}

{#- What a delete calls its table, since Trino allows no alias there. -#}
{% macro whctl_own(relation=none) %}
    {{ return(whctl_name((relation or this).identifier)) }}
{% endmacro %}

{#- Puts a query's one row in place of this model's in one of the kit's records. -#}
{% macro whctl_record(table, columns, query) -%}
    merge into _whctl.{{ table }} as old
    using ({{ query }}) as new (node, {{ columns | join(', ') }})
    on old.node = new.node
    when matched then update set {% for column in columns %}{{ column }} = new.{{ column }}{{ ', ' if not loop.last }}{% endfor %}
    when not matched then insert values (new.node, new.{{ columns | join(', new.') }})
{%- endmacro %}
