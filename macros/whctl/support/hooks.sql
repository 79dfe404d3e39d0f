{#- Overrides dbt's own, to inspect each model. Every materialization calls it before and after its work. -#}
{% macro run_hooks(hooks, inside_transaction=true) %}
    {% set is_inspected = whctl_is_building() and not flags.EMPTY and model.resource_type in ['model', 'snapshot', 'seed'] %}
    {% set noted = [] %}
    {% for hook in hooks %}
        {% set is_own = is_inspected and not hook.sql.startswith('{{ whctl_') %}
        {% do noted.append(dict(hook, sql='{% call whctl_own_hook() %}' ~ hook.sql ~ '{% endcall %}') if is_own else hook) %}
    {% endfor %}
    {% if is_inspected and inside_transaction and hooks is sameas pre_hooks %}{% do whctl_before_model() %}{% endif %}
    {% do dbt.run_hooks(noted, inside_transaction) %}
    {% if is_inspected and inside_transaction and hooks is sameas post_hooks %}{% do whctl_after_model() %}{% endif %}
{% endmacro %}

{% macro whctl_own_hook() %}
    {%- set statements = caller() -%}
    {%- do whctl_inspector().inspect_statements(model.unique_id, statements) -%}
    {{ statements }}
{%- endmacro %}

{% macro whctl_before_model() %}
    {% do adapter.dispatch('whctl_check_constraints')() %}
    {% if whctl_is_users_incremental(model) %}
        {% do whctl_require_repeatable() %}
        {% do whctl_set_rows_aside() %}
        {% do whctl_note_log_size() %}
    {% endif %}
{% endmacro %}

{% macro whctl_after_model() %}
    {% if model.resource_type != 'seed' and model.unique_id not in whctl_inspector().inspected %}{% do whctl_inspect_model() %}{% endif %}
    {% do whctl_put_rows_back() %}
    {% do whctl_require_no_repeats() %}
    {% do whctl_record_made_from() %}
    {% do adapter.dispatch('whctl_note_built')() %}
{% endmacro %}
