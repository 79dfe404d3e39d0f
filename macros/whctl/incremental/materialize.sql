{#- What every kit materialization does around its own statements, which all commit together. -#}
{% macro whctl_materialize(build) %}
    {% set target_relation = this.incorporate(type='table') %}
    {% set existing = load_cached_relation(this) %}
    {% if existing is not none and not existing.is_table %}{% do adapter.drop_relation(existing) %}{% endif %}
    {% do run_hooks(pre_hooks, inside_transaction=false) %}
    {% do run_hooks(pre_hooks, inside_transaction=true) %}
    {% if flags.EMPTY and load_cached_relation(this) is not none %}
        {#- A dry run on empty inputs must not wipe the record of surrogate keys. -#}
        {% do store_raw_result('main', message='left as it is', code='OK', rows_affected=0) %}
    {% else %}
        {% do build() %}
    {% endif %}
    {% do run_hooks(post_hooks, inside_transaction=true) %}
    {% do persist_docs(target_relation, model) %}
    {% do whctl_run('select 1') %}
    {% do adapter.commit() %}
    {% do run_hooks(post_hooks, inside_transaction=false) %}
    {{ return({'relations': [target_relation]}) }}
{% endmacro %}

{#- Replaces the rows of `source` that meet `where` with the query's, or with no `where` the whole table. -#}
{% macro whctl_replace(query, where=none) %}
    {% call statement('main') %}
        {% if where %}
            delete from {{ this }} as source where {{ where }};
            insert into {{ this }}
        {% else %}
            create or replace table {{ this }} as
        {% endif %}
        {{ query }}
    {% endcall %}
{% endmacro %}
