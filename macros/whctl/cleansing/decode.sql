{#- A step of cleanse(): a code or a synonym becomes its standard value, from a seed of `code`, `value` and perhaps `source`.
    A source's own row is preferred to one for every source, and the exact spelling to one in another case. -#}
{% macro whctl_step_decode(cleansing, column, given) %}
    {% do whctl_require_keys(given, 'decoding ' ~ column, required=['with'], optional=['source', 'into', 'else']) %}
    {% set list = whctl_list_of(given.with, ['code', 'value'] + (['source'] if given.source else [])) %}
    {% if cleansing.columns[column] == 'varchar' %}{% do whctl_require_text(list.name, list.columns, ['code']) %}{% endif %}
    {% set source = 'cast("source" as varchar)' if 'source' in list.columns else 'cast(null as varchar)' %}
    {% if not given.source and whctl_run('select count(' ~ source ~ ') from ' ~ list.relation)[0][0] %}
        {% do whctl_fail(list.name ~ ' has codes for each source, so decoding ' ~ column ~ ' needs `source`.') %}
    {% endif %}
    {% do whctl_require_one_meaning(list, ['"source"', 'code'] if 'source' in list.columns else ['code'], '"value"') %}
    {% set code = 'cast(source.' ~ whctl_name(column) ~ ' as varchar)' %}
    {% set joins %}
    {%- for alias, spelling, wanted in [('exact', 'code', code), ('alike', whctl_folded('code'), whctl_folded(code))] %}
    left join (
        select code, min("value") as "value"
        from (
            select {{ spelling }} as code, "value", rank() over (partition by {{ spelling }} order by is_own desc) as preference
            from (
                select cast(code as varchar) as code, "value", {{ source }} is not null as is_own
                from {{ list.relation }}
                where {{ source }} is null or {{ source }} = {{ whctl_text(given.source or '') }}
            ) as codes
        ) as ranked
        where preference = 1
        group by code
        having count(*) = 1 or (count("value") = count(*) and min("value") = max("value"))
    ) as {{ alias }} on {{ alias }}.code = {{ wanted }}
    {%- endfor %}
    {% endset %}
    {% set keeps = given.get('else') == 'keep' %}
    {% set value = 'case when exact.code is not null then exact."value" when alike.code is not null then alike."value"'
        ~ (' else cast(source.' ~ whctl_name(column) ~ ' as ' ~ list.columns.value ~ ')' if keeps else '') ~ ' end' %}
    {% if given.into %}{% do whctl_require_distinct(cleansing.columns | list + [given.into], 'Choose another `into`.') %}{% endif %}
    {% set values = {given.into or column: (value, list.columns.value)} %}
    {% if keeps %}
        {% do whctl_step(cleansing, 'decoded', values, joins=joins) %}
    {% else %}
        {% do whctl_lookup_step(cleansing, 'decoded', values, joins, 'case when exact.code is null and alike.code is null then ' ~ code ~ ' end',
            column ~ ' is a code in ' ~ list.name, column, given.get('else', 'warn')) %}
    {% endif %}
{% endmacro %}
