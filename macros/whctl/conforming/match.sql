{#- In: the change logs of systems that hold the same people or things. Out: a cross-reference from each source's key to a
    durable `id`. The model compiles to the records that are matched: each one's last values, also if it has been deleted. -#}
{% macro match(sources, id, exact={}, probable={}, overrides=none, threshold=0.9, review_from=0.5, most_alike=25) %}
{%- set star = {
    'kind': 'match', 'id': id, 'sources': [], 'exact': [], 'probable': probable, 'overrides': overrides,
    'threshold': threshold, 'review_from': review_from, 'most_alike': most_alike,
} -%}
{%- if sources is not mapping or not sources or exact is not mapping or probable is not mapping -%}
    {%- do whctl_fail('`sources`, `exact` and `probable` each hold keys and values, and it needs at least one source.') -%}
{%- elif not (threshold is number and review_from is number and 0 < review_from <= threshold <= 1 and threshold > 0.5) -%}
    {%- do whctl_fail('`threshold` and `review_from` are probabilities: `threshold` is over 0.5, and `review_from` is no greater.') -%}
{%- endif -%}
{%- for name, source in sources.items() -%}
    {%- do whctl_require_keys(source, 'the source ' ~ name, required=['model', 'key']) -%}
    {%- do star.sources.append({'name': name, 'model': source.model, 'key': whctl_list(source.key)}) -%}
{%- endfor -%}
{%- for name, rule in exact.items() -%}
    {%- set rule = rule if rule is mapping else {'same': rule} -%}
    {%- do whctl_require_keys(rule, 'the rule ' ~ name, required=['same'], optional=['and', 'ever']) -%}
    {%- do star.exact.append({'name': name, 'same': whctl_list(rule.same), 'and': rule.get('and'), 'ever': rule.get('ever', false)}) -%}
{%- endfor -%}
{%- do whctl_require_distinct([id, 'source', 'source_key', 'score', 'reason', 'matched_source', 'matched_key', 'own_id'], 'Choose another `id`.') -%}
{%- do config(materialized='whctl_match', meta={'whctl_star': star}) -%}
{%- set relations = whctl_refs(star.sources | map(attribute='model') | list + whctl_list(overrides)) -%}
{%- if not whctl_are_built(relations) %}{{ return('select * from ' ~ relations[0]) }}{% endif -%}
{%- set systems = whctl_systems(star) -%}
{%- set columns = whctl_matched_columns(star, systems) -%}

{%- set records %}
with changes as (
    {{ whctl_indent(whctl_matched_changes(systems, columns)) }}
),

latest as (
    {{ whctl_indent(whctl_latest('changes', ['_source', '_source_key'], "_op = 'upsert'")) }}
),

arrivals as (
    {%- for system in systems %}
    {%- if not loop.first %}

    union all
{% endif %}
    select
        {{ whctl_text(system.name) }} as _source,
        {{ whctl_source_key(system.key) }} as _source_key,
        _arrived
    from {{ whctl_brackets(whctl_arrivals(system.node, system.key), 1) }} as arrivals
    {%- endfor %}
)

-- Records are numbered as they were loaded, so a newcomer never goes before one that has given a group its id.
select
    row_number() over (
        order by _arrived is null, batches.load_id nulls first, case when batches.load_id is null then _arrived end,
            latest._source, length(latest._source_key), latest._source_key
    ) as _record,
    {{ whctl_lines(whctl_each(['_source', '_source_key'] + columns | list, 'latest')) }}
from latest
left join arrivals on arrivals._source = latest._source and arrivals._source_key = latest._source_key
left join {{ whctl_landed('_whctl', 'batches') }} as batches on batches.batch_id = arrivals._arrived
{%- endset %}
{{- whctl_cross_reference(star, whctl_matching(star, records)) if whctl_is_unit_test() else whctl_generated(records, star) }}
{% endmacro %}

{% macro whctl_matched_columns(star, systems) %}
    {% set expressions = [] %}
    {% for rule in star.exact %}{% do expressions.extend(rule.same + whctl_list(rule.and)) %}{% endfor %}
    {% for expression in expressions %}{% do whctl_own_sql(expression) %}{% endfor %}
    {{ return(whctl_shared_columns(systems, star.probable | list, expressions, '`probable`')) }}
{% endmacro %}

{% macro whctl_matched_changes(systems, columns) %}
    {% set queries = [] %}
    {% for system in systems %}{% do queries.append(whctl_system_changes(system, columns)) %}{% endfor %}
    {{ return(queries | join('\n\nunion all\n\n')) }}
{% endmacro %}
