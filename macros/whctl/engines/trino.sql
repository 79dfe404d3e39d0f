{#- Trino's side of what engines do differently. Its tables are Iceberg's. -#}

{% macro trino__whctl_key_text(columns) -%}
    json_format(cast(array[{% for column in columns %}cast({{ column }} as varchar){{ ', ' if not loop.last }}{% endfor %}] as json))
{%- endmacro %}

{#- Trino's own checksum() is linear, so it would not see two rows swap a value. -#}
{% macro trino__whctl_checksum(columns, where) -%}
    {%- set hash = 'cast(from_big_endian_64(xxhash64(to_utf8(' ~ trino__whctl_key_text(columns) ~ '))) as decimal(38, 0))' -%}
    concat_ws('', cast(count(*) filter (where {{ where }}) as varchar), ' rows ', cast(sum({{ hash }}) filter (where {{ where }}) as varchar))
{%- endmacro %}

{% macro trino__whctl_digest(text) -%}
    cast(cast(md5(to_utf8({{ text }})) as uuid) as varchar)
{%- endmacro %}

{% macro trino__whctl_key_part(key_text, index) -%}
    json_extract_scalar({{ key_text }}, '$[{{ index }}]')
{%- endmacro %}

{% macro trino__whctl_matches(text, pattern) -%}
    regexp_like({{ text }}, concat('\A(?:', {{ pattern }}, ')\z'))
{%- endmacro %}

{#- Trino joins by hashing only on `=`. With `is not distinct from` it would try every pair of rows. -#}
{% macro trino__whctl_agrees(one, other) %}
    {{ return('if(' ~ one ~ ' is null, array[], array[' ~ one ~ ']) = if(' ~ other ~ ' is null, array[], array[' ~ other ~ '])') }}
{% endmacro %}

{% macro trino__whctl_last_known(value, window) %}{{ return('last_value(' ~ value ~ ') ignore nulls over ' ~ window) }}{% endmacro %}

{% macro trino__whctl_running_sum(value, window) %}{{ return('sum(' ~ value ~ ') over ' ~ window) }}{% endmacro %}

{% macro trino__whctl_joined_texts(text) %}{{ return('listagg(' ~ text ~ ", ', ') within group (order by " ~ text ~ ')') }}{% endmacro %}

{% macro trino__whctl_rezone(time, from_zone, to_zone) -%}
case when {{ time }} between timestamp '0001-01-02 00:00:00' and timestamp '9999-12-30 23:59:59'
    then cast(at_timezone(with_timezone({{ time }}, {{ whctl_text(from_zone) }}), {{ whctl_text(to_zone) }}) as timestamp(6)) else {{ time }} end
{%- endmacro %}

{% macro trino__whctl_series(first, last, step) -%}
    {%- set first, last = 'cast(' ~ first ~ ' as timestamp(6))', 'cast(' ~ last ~ ' as timestamp(6))' -%}
    unnest(if({{ first }} <= {{ last }}, sequence({{ first }}, {{ last }}, {{ step }})))
{%- endmacro %}

{% macro trino__whctl_days() -%}
select day
from (
    select cast(format('%04d-01-01', year) as date) as starts
    from (
        select year from _whctl.fact_years
        union
        select year
        from (select sequence(min(year), max(year)) as years from _whctl.fact_years where year between 1900 and 2100) as span
        cross join unnest(years) as years (year)
    ) as years
) as years
cross join unnest(sequence(starts, starts + interval '1' year - interval '1' day)) as days (day)
union all
select null
{%- endmacro %}

{#- Names of months and days would otherwise follow the session's locale. -#}
{% macro trino__whctl_day_parts(day) %}
    {{ return({
        'year_month': 'substr(cast(' ~ day ~ ' as varchar), 1, 7)',
        'month_name': "split('January February March April May June July August September October November December', ' ')[month(" ~ day ~ ')]',
        'day_name': "split('Monday Tuesday Wednesday Thursday Friday Saturday Sunday', ' ')[day_of_week(" ~ day ~ ')]',
        'day_of_week': 'day_of_week(' ~ day ~ ')', 'iso_year': 'year_of_week(' ~ day ~ ')', 'last_day': 'last_day_of_month(' ~ day ~ ')',
    }) }}
{% endmacro %}

{% macro trino__whctl_describe(relation) %}
    {% set columns = [] %}
    {% for column in adapter.add_query('select *\nfrom ' ~ relation ~ ' limit 0')[1].description %}
        {% do columns.append([column[0] | lower, modules.re.sub('^(var)?char\\(.*', 'varchar', column[1] | replace(', ', ','))]) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}

{% macro trino__whctl_skips_by_joins() %}{{ return(false) }}{% endmacro %}

{% macro trino__whctl_is_surely_unique(relation, key) %}{{ return(false) }}{% endmacro %}

{#- Plain dbt publishes nothing here. -#}
{% macro trino__whctl_note_built() %}{% endmacro %}

{% macro trino__whctl_check_constraints() %}{% endmacro %}

{% macro trino__whctl_has_transactions() %}{{ return(false) }}{% endmacro %}

{% macro trino__whctl_landed(schema, name) %}
    {{ return(api.Relation.create(database=target.database, schema='landing_' ~ schema | lower, identifier=name | lower)) }}
{% endmacro %}

{% macro trino__whctl_forgotten_matches() %}{{ return(none) }}{% endmacro %}

{#- Facts are partitioned by month, of their first date key, since that is what queries filter by. -#}
{% macro trino__whctl_layout(star, query) %}
    {% set date_key = star.get('dates', {}) | first %}
    {% set by = 'truncate(' ~ whctl_name(date_key | lower) ~ ', 100)' if date_key else 'month(' ~ whctl_name(star.occurred_at | lower) ~ ')' if star.occurred_at %}
    {% set partitioning = 'array[' ~ whctl_text(by) ~ ']' if by else '' %}
    {% if not whctl_is_append_only() %}{% do whctl_drop_if_repartitioned(partitioning, query) %}{% endif %}
    {{ return('with (partitioning = ' ~ partitioning ~ ')' if by else '') }}
{% endmacro %}

{#- An Iceberg table can no longer be read or written once a column that it was ever partitioned by is gone, or has another type.
    So such a table is dropped, and not replaced. whctl's dbt plugin first copies the rows that readers see. -#}
{% macro whctl_drop_if_repartitioned(partitioning, query) %}
    {% set existing = load_cached_relation(this) %}
    {% set found = existing is not none and existing.is_table
        and modules.re.search('(?m)^ +partitioning = (ARRAY\\[.*\\]),?$', whctl_run('show create table ' ~ this)[0][0]) %}
    {% if not found %}{{ return(none) }}{% endif %}
    {% set layouts = [] %}
    {% for text, rows in [(found.group(1), this), (partitioning, '(\n' ~ query ~ '\n) as described')] %}
        {% set layout = [modules.re.sub('[\\s"]', '', text | lower)] %}
        {% for name, type in trino__whctl_describe(rows) | sort if name in text | lower %}{% do layout.append([name, type]) %}{% endfor %}
        {% do layouts.append(layout) %}
    {% endfor %}
    {% if layouts[0] != layouts[1] %}{% do whctl_run('drop table ' ~ this) %}{% endif %}
{% endmacro %}

{#- Catalogs take only plain names. Publishing knows a model's tables by the digest at the start. -#}
{% macro trino__whctl_kept_name(node, name) %}
    {{ return('kept_' ~ local_md5(node)[:12] ~ '_' ~ modules.re.sub('[^a-z0-9]', '_', name | lower)[:30] ~ '_' ~ local_md5(name)[:4]) }}
{% endmacro %}

{#- There are no temporary tables, so these are real ones, dropped when the model is built or by the next refresh. -#}
{% macro trino__whctl_scratch_relation(name) %}
    {% set relation = api.Relation.create(database=target.database, schema='_whctl_scratch', identifier=trino__whctl_kept_name(model.unique_id, name)) %}
    {% do whctl_notes('scratch of ' ~ model.unique_id).update({relation | string: 'table'}) %}
    {{ return(relation) }}
{% endmacro %}

{% macro trino__whctl_scratch(relation, query, kind) %}
    {% do whctl_notes('scratch of ' ~ model.unique_id).update({relation | string: kind}) %}
    {{ return(whctl_run('create or replace ' ~ kind ~ ' ' ~ relation ~ ' as\n' ~ query)) }}
{% endmacro %}

{#- Those of a small change are left for the refresh to drop all at once. -#}
{% macro trino__whctl_finish() %}
    {% for name, kind in whctl_notes('scratch of ' ~ model.unique_id).items() if not whctl_is_append_only() %}{% do whctl_run('drop ' ~ kind ~ ' ' ~ name) %}{% endfor %}
{% endmacro %}

{#- whctl's dbt plugin gives the adapter this method. -#}
{% macro trino__whctl_python(call) %}
    {% do adapter.whctl_task(call) %}
{% endmacro %}

{#- max_by() cannot compare rows that hold a null. -#}
{% macro trino__whctl_last_by(value, order) -%}
    element_at(array_agg({{ value }} order by {{ order | join(', ') }}, {{ value }}) filter (where ({{ value }}) is not null), -1)
{%- endmacro %}

{% macro trino__reset_csv_table(model, full_refresh, old_relation, agate_table) %}
    {{ return(dbt.trino__create_csv_table(model, agate_table, on_exists='replace')) }}
{% endmacro %}

{#- Here, as for a seed, dbt-trino would drop the old table, and with it the snapshot that readers are pinned to. -#}
{% macro on_table_exists_logic(on_table_exists, existing_relation, intermediate_relation, backup_relation, target_relation) %}
    {% if existing_relation is not none and not existing_relation.is_table %}{% do adapter.drop_relation(existing_relation) %}{% endif %}
    {% if on_table_exists != 'skip' and not (whctl_is_append_only() and whctl_star(model)) %}
        {% do whctl_drop_if_repartitioned((config.get('properties') or {}).get('partitioning', ''), sql) %}
    {% endif %}
    {% do dbt.on_table_exists_logic('skip' if on_table_exists == 'skip' else 'replace', existing_relation, none, none, target_relation) %}
{% endmacro %}

{% materialization snapshot, adapter='trino' %}
    {{ return(whctl_snapshot(dbt.materialization_snapshot_trino)) }}
{% endmaterialization %}
