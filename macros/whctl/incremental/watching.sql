{#- A model that summarises ordinary rows has no change log to follow. So it marks each summary as watched, and its
    materialization finds the changed groups by comparing the summary with a copy kept from the last build. -#}

{% macro whctl_watched() %}
    -- whctl: watch
    {{ caller() | trim }}
    -- whctl: watched
{%- endmacro %}

{#- Computes each watched summary once. Returns the `query` reading those results, and for each summary what it is
    `now`, and its rows that `changed`, old and new. That is none when there is no copy of the same shape. -#}
{% macro whctl_watch(query) %}
    {% set result = namespace(query=query) %}
    {% set summaries = [] %}
    {% for summary in modules.re.findall('(?s)-- whctl: watch\n.*?-- whctl: watched', query) %}
        {% set now = whctl_scratch('watched_' ~ loop.index, summary) %}
        {% set copy = whctl_kept(model.unique_id, loop.index) %}
        {% set is_kept = whctl_run('select count(*) from information_schema.tables where table_schema = \'_whctl\' and table_name = '
            ~ whctl_text(copy.identifier))[0][0] and whctl_columns(copy).items() | list == whctl_columns(now).items() | list %}
        {% set differences %}
            (select * from {{ now }} except select * from {{ copy }})
            union all
            (select * from {{ copy }} except select * from {{ now }})
        {% endset %}
        {% do summaries.append({'now': now, 'changed': whctl_scratch('differences_' ~ loop.index, differences) if is_kept else none}) %}
        {% do whctl_run('create or replace table ' ~ copy ~ ' as select * from ' ~ now) %}
        {% set result.query = result.query | replace(summary, 'select * from ' ~ now) %}
    {% endfor %}
    {{ return({'query': result.query, 'summaries': summaries}) }}
{% endmacro %}

{#- A table that a model keeps from one build to the next. Publishing drops it once the model is gone. -#}
{% macro whctl_kept(node, name) %}
    {{ return(api.Relation.create(database=this.database, schema='_whctl', identifier=node ~ '#' ~ name)) }}
{% endmacro %}
