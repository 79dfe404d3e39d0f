{#- Inferred members. A placeholder's key is reserved in _whctl.placeholders, where the snapshot finds it when the
    real row comes. -#}

{#- The natural keys that the models in `infer_from` mention and the snapshot lacks. -#}
{% macro whctl_unknown_members(snapshot, infer_from) %}
    {%- set history = whctl_relation(whctl_node(snapshot)) -%}
    {%- set types = whctl_columns(history) -%}
    {%- set natural_key = whctl_pick(whctl_node(snapshot).config.unique_key, types, 'unique_key') -%}
    {%- for name, given in infer_from.items() -%}
    {%- set input = whctl_relation(whctl_node(name)) -%}
    {%- set columns = whctl_pick(given, whctl_log_columns(input), 'infer_from') -%}
    {%- if columns | length % natural_key | length -%}
        {%- do whctl_fail('infer_from must give ' ~ name ~ ' a column for each of ' ~ natural_key | join(', ') ~ '.') -%}
    {%- endif -%}
    {%- set is_first_model = loop.first -%}
    {%- for role in whctl_each(columns) | batch(natural_key | length) %}
    {{ 'union' if not (is_first_model and loop.first) }}
    select
        {%- for column, target in zip(role, natural_key) %}
        cast({{ column }} as {{ types[target] }}) as {{ whctl_name(target) }}{{ ',' if not loop.last }}
        {%- endfor %}
    from {{ input }}
    where _op = 'upsert' and {{ role | join(' is not null and ') }} is not null
    {%- endfor -%}
    {%- endfor %}
    except
    select {{ whctl_names(natural_key) }} from {{ history }}
{% endmacro %}

{% macro whctl_number_placeholders() %}
    {% if not execute or flags.WHICH not in ['build', 'run', 'retry'] %}{{ return('') }}{% endif %}
    {% set star = whctl_star(model) %}
    {% set natural_key = whctl_dimension(model.name).natural_key %}
    insert into _whctl.placeholders
    select
        {{ whctl_text(star.snapshot) }},
        {{ whctl_key_text(natural_key) }},
        {{ whctl_last_key(whctl_node(star.snapshot)) }} + row_number() over (order by {{ whctl_names(natural_key) }})
    from ({{ whctl_unknown_members(star.snapshot, star.infer_from) }}) as unknown
    where {{ whctl_key_text(natural_key) }} not in (
        select member from _whctl.placeholders where snapshot = {{ whctl_text(star.snapshot) }}
    )
{% endmacro %}
