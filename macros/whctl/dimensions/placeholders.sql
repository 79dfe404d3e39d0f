{#- Inferred members. A placeholder's key is reserved under the snapshot's name, so the snapshot reuses it when the real
    row comes. -#}

{#- The natural keys that the models in `infer_from` mention and the snapshot lacks. -#}
{% macro whctl_unknown_members(snapshot, infer_from) %}
{%- set history = whctl_relation(whctl_node(snapshot)) -%}
{%- set types = whctl_columns(history) -%}
{%- set natural_key = whctl_pick(whctl_natural_key(snapshot), types, 'unique_key') -%}
{%- for name, given in infer_from.items() -%}
{%- set input = whctl_relation(whctl_node(name)) -%}
{%- set columns = whctl_pick(given, whctl_own_columns(input), 'infer_from') -%}
{%- if columns | length % natural_key | length -%}
    {%- do whctl_fail('infer_from must give ' ~ name ~ ' a column for each of ' ~ natural_key | join(', ') ~ '.') -%}
{%- endif -%}
{%- do whctl_require_alike(columns, whctl_columns(input), natural_key * (columns | length), types, snapshot) -%}
{%- set is_first_model = loop.first -%}
{%- for role in whctl_each(columns) | batch(natural_key | length) %}
{%- if not (is_first_model and loop.first) %}
union
{%- endif %}
select
    {%- for column, target in zip(role, natural_key) %}
    cast({{ column }} as {{ types[target] }}) as {{ whctl_name(target) }}{{ ',' if not loop.last }}
    {%- endfor %}
from {{ input }}
{%- set conditions = ["_op = 'upsert'"] if whctl_has_log_columns(input) else [] %}
{%- for column, target in zip(role, natural_key) %}{% do conditions.append('try_cast(' ~ column ~ ' as ' ~ types[target] ~ ') = ' ~ column) %}{% endfor %}
{{- whctl_where(conditions) }}
{%- endfor -%}
{%- endfor %}
except
select {{ whctl_names(natural_key) }} from {{ history }}
{% endmacro %}

{% macro whctl_number_placeholders(star=none) %}
    {% if star or whctl_is_building() %}
        {% set star = star or whctl_star(model) %}
        {% set snapshot, unknown = whctl_node(star.snapshot), whctl_unknown_members(star.snapshot, star.infer_from) %}
        {% set last_key = whctl_last_key(snapshot.name, whctl_relation(snapshot), {} if whctl_is_unit_test() else whctl_progress(snapshot.unique_id)) %}
        {% do whctl_run(whctl_reserve_keys(star.snapshot, unknown, whctl_natural_key(star.snapshot), last_key)) %}
    {% endif %}
{% endmacro %}
