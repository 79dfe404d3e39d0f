{#- Surrogate keys for rows that no snapshot records: placeholders, combinations of flags, and a bridge's groups.
    A pre-hook reserves each a number in _whctl.reserved_keys, for good, and the model looks it up. -#}

{% macro whctl_is_building() %}
    {{ return(execute and flags.WHICH in ['build', 'run', 'retry']) }}
{% endmacro %}

{#- Numbers the rows of a query that have no number yet, after `last_key` if that is higher than any of them. -#}
{% macro whctl_reserve_keys(owner, rows, columns, last_key=0) %}
    insert into _whctl.reserved_keys
    select
        {{ whctl_text(owner) }},
        {{ whctl_key_text(columns) }},
        row_number() over (order by {{ whctl_names(columns) }})
            + (select greatest({{ last_key }}, coalesce(max(member_key), 0)) from _whctl.reserved_keys where owner = {{ whctl_text(owner) }})
    from ({{ rows }}) as members
    where {{ whctl_key_text(columns) }} not in (select member from _whctl.reserved_keys where owner = {{ whctl_text(owner) }})
{% endmacro %}

{% macro whctl_join_reserved(owner, columns, of) -%}
inner join _whctl.reserved_keys as reserved
    on reserved.owner = {{ whctl_text(owner) }} and reserved.member = {{ whctl_key_text(columns, of) }}
{%- endmacro %}
