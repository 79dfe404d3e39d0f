{#- An incremental model of the user's keeps its rows only while all that they were made from still stands.

    It, and each model before it, records in _whctl.made_from its code, how far it has read each landed table, and its
    parents' `epoch`. A model starts a new epoch when any of those changes other than by new batches: after an edit, an
    undo or a new declaration. An incremental model that does so is built from scratch. -#}

{% macro should_full_refresh() %}
    {% if dbt.should_full_refresh() %}{{ return(true) }}{% endif %}
    {{ return(whctl_is_building() and not flags.EMPTY and whctl_is_users_incremental(model) and (whctl_must_rebuild() or whctl_is_empty_log())) }}
{% endmacro %}

{% macro whctl_is_users_incremental(node) %}
    {{ return(node.resource_type == 'model' and node.config.materialized == 'incremental') }}
{% endmacro %}

{#- In a project that dbt had before whctl, a model that reads no landed table is left as dbt would leave it. -#}
{% macro whctl_keeps_its_rows() %}
    {% if model.config.full_refresh is false %}{{ return(true) }}{% endif %}
    {% if not var('keep_dbt_behaviour', false) %}{{ return(false) }}{% endif %}
    {% set ids = model.depends_on.nodes | list %}
    {% for id in ids %}{# The list grows as it is walked. #}
        {% if id in graph.sources and whctl_settings(graph.sources[id]) %}{{ return(false) }}{% endif %}
        {% do ids.extend(graph.nodes[id].depends_on.get('nodes', []) | reject('in', ids) | list if id in graph.nodes else []) %}
    {% endfor %}
    {{ return(true) }}
{% endmacro %}

{#- `whctl forget` erases a person from the rows of a model that cannot be rebuilt, and says so in its record. -#}
{% macro whctl_must_rebuild() %}
    {{ return(not whctl_keeps_its_rows() and load_relation(this) is not none and not whctl_made_from().is_same
        and not whctl_last_made_from(model.unique_id).get('is_erased_in_place')) }}
{% endmacro %}

{#- What the model reads that a rebuild might not give again, such as the clock. It is none if the user has allowed rebuilds. -#}
{% macro whctl_why_irreplaceable() %}
    {% if model.config.incremental_strategy == 'microbatch' %}{{ return('the clock') }}{% endif %}
    {{ return(none if whctl_settings(model).rebuild else whctl_inspector().why_not_repeatable(model.unique_id, model.compiled_code)) }}
{% endmacro %}

{#- Stops a rebuild that would lose rows which came from the clock or a file. Only the user can give those up. -#}
{% macro whctl_require_repeatable() %}
    {% if dbt.should_full_refresh() or not whctl_must_rebuild() or not load_relation(this).is_table %}{{ return(none) }}{% endif %}
    {% set cause = whctl_why_irreplaceable() %}
    {% if cause %}
        {% do whctl_fail('what its rows were made from has changed, and it reads ' ~ cause ~ ', so a rebuild might not give them again. '
            ~ 'To keep them as they are, set `full_refresh: false` in its config. To rebuild it, pass --full-refresh'
            ~ ('.' if model.config.incremental_strategy == 'microbatch' else ', or set `meta: {whctl: {rebuild: true}}` to have that done each time.')) %}
    {% endif %}
{% endmacro %}

{#- An erasure builds the project again, which must not add a second day's rows to a model that cannot be rebuilt. -#}
{% macro whctl_set_rows_aside() %}
    {% if whctl_last_made_from(model.unique_id).get('keeps_rows') %}
        {% do whctl_run('create or replace table ' ~ whctl_kept(model.unique_id, 'aside') ~ ' as select * from ' ~ this) %}
    {% endif %}
{% endmacro %}

{% macro whctl_put_rows_back() %}
    {% if whctl_is_users_incremental(model) and whctl_last_made_from(model.unique_id).get('keeps_rows') %}
        {% set aside = whctl_kept(model.unique_id, 'aside') %}
        {% do whctl_run('delete from ' ~ this ~ '; insert into ' ~ this ~ ' by name from ' ~ aside ~ '; drop table ' ~ aside) %}
    {% endif %}
{% endmacro %}

{#- This model's `state`, and whether it `is_same` as at its last build but for new batches. -#}
{% macro whctl_made_from() %}
    {% set known = whctl_notes('made from') %}
    {% if model.unique_id in known %}{{ return(known[model.unique_id]) }}{% endif %}
    {% set before, inputs = whctl_last_made_from(model.unique_id), whctl_direct_inputs(model) %}
    {% set code, read, found = [whctl_inspector().code(model.unique_id).digest], {}, namespace(is_same=true) %}
    {% for node in inputs.values() %}
        {% if node.resource_type != 'source' %}
            {% set is_ephemeral = node.config.materialized == 'ephemeral' %}
            {% do code.append(whctl_inspector().code(node.unique_id).digest if is_ephemeral else whctl_last_made_from(node.unique_id).get('epoch')) %}
            {#- A log of the kit's numbers its rows anew when it is recomputed. #}
            {% if whctl_star(node).kind == 'log' and not whctl_star(model) %}{% do code.append(whctl_progress(node.unique_id).get('history')) %}{% endif %}
        {% elif whctl_settings(node) %}
            {% set reading = whctl_read_input(whctl_relation(node), before.get('read', {}).get(node.unique_id), 'landed') %}
            {% set found.is_same = found.is_same and reading.is_same %}
            {% do read.update({node.unique_id: reading.state}) %}
        {% endif %}
    {% endfor %}
    {% if model.resource_type == 'seed' %}{% do code.append(whctl_contents(this)) %}{% endif %}
    {% set state = {'code': local_md5(tojson(code)), 'read': read} %}
    {% set is_same = found.is_same and before.code == state.code and not dbt.should_full_refresh()
        and (not whctl_is_users_incremental(model) or (load_relation(this) is not none and load_relation(this).is_table
            and (whctl_is_append_only() or before.contents == whctl_contents(this)))) %}
    {% do state.update({'epoch': before.epoch if is_same else invocation_id}) %}
    {% do known.update({model.unique_id: {'state': state, 'is_same': is_same}}) %}
    {{ return(known[model.unique_id]) }}
{% endmacro %}

{% macro whctl_record_made_from() %}
    {% if model.unique_id not in whctl_before_incrementals() %}{{ return(none) }}{% endif %}
    {% set state = whctl_made_from().state %}
    {% if whctl_is_users_incremental(model) %}
        {% set is_irreplaceable = whctl_keeps_its_rows() or whctl_why_irreplaceable() is not none %}
        {% do state.update({'contents': whctl_contents(this), 'is_irreplaceable': is_irreplaceable}) %}
    {% endif %}
    {% do whctl_run(whctl_record('made_from', ['state'], 'select ' ~ whctl_text(model.unique_id) ~ ', ' ~ whctl_text(tojson(state)))) %}
{% endmacro %}

{#- A node's parents by id, and those of its ephemeral ones, whose SQL is part of its own. -#}
{% macro whctl_direct_inputs(node) %}
    {% set inputs = {} %}
    {% for parent in node.depends_on.get('nodes', []) | sort if parent in graph.nodes or parent in graph.sources %}
        {% set input = graph.nodes.get(parent) or graph.sources[parent] %}
        {% do inputs.update({parent: input}) %}
        {% if input.config.materialized == 'ephemeral' %}{% do inputs.update(whctl_direct_inputs(input)) %}{% endif %}
    {% endfor %}
    {{ return(inputs) }}
{% endmacro %}

{#- The ids of the user's incremental models, and of all that they are built from. -#}
{% macro whctl_before_incrementals() %}
    {% set known = whctl_notes('before incrementals') %}
    {% if 'ids' not in known %}
        {% set ids = graph.nodes.values() | selectattr('config.materialized', '==', 'incremental') | map(attribute='unique_id') | list %}
        {% for id in ids %}{# The list grows as it is walked. #}
            {% set new = graph.nodes[id].depends_on.get('nodes', []) | select('in', graph.nodes) | reject('in', ids) | list %}
            {% do ids.extend(new) %}
        {% endfor %}
        {% do known.update({'ids': ids}) %}
    {% endif %}
    {{ return(known.ids) }}
{% endmacro %}

{% macro whctl_last_made_from(unique_id) %}
    {% set rows = whctl_run('select state from _whctl.made_from where node = ' ~ whctl_text(unique_id)) %}
    {{ return(fromjson(rows[0][0]) if rows else {}) }}
{% endmacro %}
