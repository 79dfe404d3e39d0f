{#- DuckDB's side of what engines do differently. -#}

{#- Years between the facts' are filled in, but not out to a dummy date such as 9999-12-31. The null is the unknown member. -#}
{% macro duckdb__whctl_days() -%}
select cast(unnest(generate_series(make_date(year, 1, 1), make_date(year, 12, 31), interval 1 day)) as date) as day
from (
    select year from _whctl.fact_years
    union
    select unnest(generate_series(min(year), max(year))) from _whctl.fact_years where year between 1900 and 2100
)
union all
select null
{%- endmacro %}

{% macro duckdb__whctl_matches(text, pattern) -%}
    regexp_full_match({{ text }}, {{ pattern }})
{%- endmacro %}

{% macro duckdb__whctl_digest(text) -%}
    cast(cast(md5({{ text }}) as uuid) as varchar)
{%- endmacro %}

{% macro duckdb__whctl_key_part(key_text, index) -%}
    json_extract_string({{ key_text }}, {{ index }})
{%- endmacro %}

{% macro duckdb__whctl_series(first, last, step) -%}
    unnest(generate_series(cast({{ first }} as timestamp), cast({{ last }} as timestamp), {{ step }}))
{%- endmacro %}

{#- Records a model that plain dbt built in the published file. A refresh must know of it, to drop that once the model is gone,
    and the navigator must not take a model of the user's for the star that it replaced. -#}
{% macro duckdb__whctl_note_built() %}
    {% if adapter.whctl().is_refresh %}{{ return(none) }}{% endif %}
    {% set node, schema, name = whctl_text(model.unique_id), whctl_text(this.schema), whctl_text(this.identifier) %}
    {% set statements %}
        delete from _whctl.published where schema_name = {{ schema }} and name = {{ name }};
        insert into _whctl.published values ({{ node }}, {{ schema }}, {{ name }}, null);
        {% if not whctl_star(model) %}delete from _whctl.stars where node = {{ node }} or (schema_name = {{ schema }} and relation = {{ name }}){% endif %}
    {% endset %}
    {% do whctl_run(statements) %}
{% endmacro %}

{#- Refuses a foreign key. DuckDB cannot replace a table that one points to, so every later build would fail. -#}
{% macro duckdb__whctl_check_constraints() %}
    {% if not (model.config.contract and model.config.contract.enforced) %}{{ return(none) }}{% endif %}
    {% for constraint in model.columns.values() | sum(attribute='constraints', start=model.get('constraints', [])) if constraint.type == 'foreign_key' %}
        {% do whctl_fail('DuckDB could never again rebuild the table that its `foreign_key` constraint points to. '
            ~ 'Use a `relationships` test in its place. The `star` test already checks the keys of a kit model.') %}
    {% endfor %}
{% endmacro %}

{% macro duckdb__whctl_key_text(columns) -%}
    cast(to_json([{% for column in columns %}cast({{ column }} as varchar){{ ', ' if not loop.last }}{% endfor %}]) as varchar)
{%- endmacro %}

{% macro duckdb__whctl_checksum(columns, where) -%}
    {%- set only = ' filter (where ' ~ where ~ ')' if where != 'true' -%}
    concat(count(*){{ only }}, ' rows ', sum(hash({{ columns | join(', ') }})){{ only }})
{%- endmacro %}

{% macro duckdb__whctl_rezone(time, from_zone, to_zone) -%}
case when {{ time }} between timestamp '0001-01-02 00:00:00' and timestamp '9999-12-30 23:59:59'
    then timezone({{ whctl_text(to_zone) }}, timezone({{ whctl_text(from_zone) }}, {{ time }})) else {{ time }} end
{%- endmacro %}

{#- dbt keeps a seed's table and its first types, so a rate of 1.5 among whole numbers would be rounded, and a new column
    would fail. Making the table anew gives what a rebuild would. -#}
{% macro duckdb__reset_csv_table(model, full_refresh, old_relation, agate_table) %}
    {{ return(dbt.default__reset_csv_table(model, full_refresh or not var('keep_dbt_behaviour', false), old_relation, agate_table)) }}
{% endmacro %}

{#- Integers that are close together fit in a bitmap, which is some 25 times faster than grouping them. -#}
{% macro duckdb__whctl_is_surely_unique(relation, key) %}
    {% set columns, bounds = whctl_columns(relation), [] %}
    {% for column in whctl_pick(key, columns, 'the key') %}
        {% if columns[column] not in ['tinyint', 'smallint', 'integer', 'bigint'] %}{{ return(false) }}{% endif %}
        {% do bounds.append('[min(' ~ whctl_name(column) ~ '), max(' ~ whctl_name(column) ~ ')]') %}
    {% endfor %}
    {% set place, ranges = namespace(sql='0', size=1), whctl_run('select ' ~ bounds | join(', ') ~ ' from ' ~ relation)[0] %}
    {% for least, greatest in ranges %}
        {% if least is none %}{{ return(false) }}{% endif %}
        {% set place.sql = place.sql ~ ' + (cast(' ~ whctl_name(key[loop.index0]) ~ ' as bigint) - (' ~ least ~ ')) * ' ~ place.size %}
        {% set place.size = place.size * (greatest - least + 1) %}
    {% endfor %}
    {#- One column is its own place, which halves the time. -#}
    {% set value, first, last = (whctl_name(key[0]), ranges[0][0], ranges[0][1]) if key | length == 1 else (place.sql, 0, place.size) %}
    {% set bitmap = 'bitstring_agg(cast(' ~ value ~ ' as bigint), cast(' ~ first ~ ' as bigint), cast(' ~ last ~ ' as bigint))' %}
    {{ return(place.size < 900000000 and whctl_run('select count(*) = bit_count(' ~ bitmap ~ ') from ' ~ relation)[0][0] is true) }}
{% endmacro %}

{#- DuckDB passes the range of one side of a join to the scan of the other by itself. -#}
{% macro duckdb__whctl_skips_by_joins() %}{{ return(true) }}{% endmacro %}

{% macro duckdb__whctl_describe(relation) %}
    {{ return(adapter.add_query('describe ' ~ relation, auto_begin=false)[1].fetchall()) }}
{% endmacro %}

{% macro duckdb__whctl_scratch_relation(name) %}
    {{ return(api.Relation.create(identifier='whctl_' ~ name)) }}
{% endmacro %}

{% macro duckdb__whctl_scratch(relation, query, kind) %}
    {{ return(whctl_run('create or replace temp ' ~ kind ~ ' ' ~ relation ~ ' as\n' ~ query)) }}
{% endmacro %}

{#- Runs one more statement, since a statement's failure may show only when the next one runs. -#}
{% macro duckdb__whctl_finish() %}
    {% do whctl_run('select 1') %}
{% endmacro %}

{% macro duckdb__whctl_kept_name(node, name) %}
    {{ return(node ~ '#' ~ name | replace('"', '_')) }}
{% endmacro %}

{#- dbt-duckdb hands this to the `store` method of the plugin that profiles.yml names. -#}
{% macro duckdb__whctl_python(call) %}
    {% do adapter.store_relation('plugin', this, [], '', '', call) %}
{% endmacro %}

{% macro duckdb__whctl_landed(schema, name) %}
    {{ return(api.Relation.create(database='landing', schema=schema, identifier=name)) }}
{% endmacro %}

{#- The records that `whctl forget` has blanked, each with the `person` that it was matched into. None if there are none. -#}
{% macro duckdb__whctl_forgotten_matches() %}
    {% set table = whctl_landed('_whctl', 'forgotten_matches') %}
    {{ return(table if whctl_has_rows(table) else none) }}
{% endmacro %}

{% macro duckdb__whctl_has_transactions() %}{{ return(true) }}{% endmacro %}

{% macro duckdb__whctl_layout(star, query) %}{{ return('') }}{% endmacro %}

{% macro duckdb__whctl_agrees(one, other) %}{{ return(one ~ ' is not distinct from ' ~ other) }}{% endmacro %}

{% macro duckdb__whctl_last_known(value, window) %}{{ return('last_value(' ~ value ~ ' ignore nulls) over ' ~ window) }}{% endmacro %}

{#- Keeps the column's type, since a sum of integers would be 128 bits wide. -#}
{% macro duckdb__whctl_running_sum(value, window) %}{{ return('cast_to_type(sum(' ~ value ~ ') over ' ~ window ~ ', ' ~ value ~ ')') }}{% endmacro %}

{% macro duckdb__whctl_joined_texts(text) %}{{ return('listagg(' ~ text ~ ", ', ' order by " ~ text ~ ')') }}{% endmacro %}

{% macro duckdb__whctl_day_parts(day) %}
    {{ return({
        'year_month': 'strftime(' ~ day ~ ", '%Y-%m')", 'month_name': 'monthname(' ~ day ~ ')', 'day_name': 'dayname(' ~ day ~ ')',
        'day_of_week': 'isodow(' ~ day ~ ')', 'iso_year': 'isoyear(' ~ day ~ ')', 'last_day': 'last_day(' ~ day ~ ')',
    }) }}
{% endmacro %}

{#- An aggregate: the value, if not null, of the last row in this order. -#}
{% macro duckdb__whctl_last_by(value, order) -%}
    max_by({{ value }}, ({{ order | join(', ') }}, {{ value }})) filter (where ({{ value }}) is not null)
{%- endmacro %}

{% materialization snapshot, adapter='duckdb' %}
    {{ return(whctl_snapshot(dbt.materialization_snapshot_default)) }}
{% endmaterialization %}
