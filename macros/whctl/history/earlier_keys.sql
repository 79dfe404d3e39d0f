{#- Finds the surrogate keys that a snapshot must continue from, so that no key is reused for another member.

    They are usually its own. But a dimension's keys outlive the snapshot's name, schema and `unique_key`. So when a dimension
    was last built from another snapshot, this one takes over that one's keys. -#}

{#- Returns the `relation` that has the keys, if any, and its natural `key`; the columns that must be `compared` to tell that a
    version is the same; the `last_key` ever used; and whether it `is_own`, with nothing changed. -#}
{% macro whctl_earlier_keys(history, progress) %}
    {% set own = whctl_stored_history(model.unique_id, progress) %}
    {% set origins = [] %}
    {% for dimension in whctl_dimensions_of(model.name) %}{% do origins.append(whctl_snapshot_behind(dimension)) %}{% endfor %}
    {% set others = [] %}
    {% for unique_id in origins | select | unique | reject('==', model.unique_id) | list or ([] if own.relation else whctl_former_names(history)) %}
        {% do others.append(whctl_stored_history(unique_id, whctl_progress(unique_id))) %}
    {% endfor %}

    {#- If keys were given by two snapshots, none is taken over: only numbers that neither has used are safe. #}
    {% set source = own if not others else others[0] if others | length == 1 and model.unique_id not in origins else {} %}
    {% set has_same_key = (source.key or history.key) | sort == history.key | sort %}
    {% set last_key = ([own] + others) | map(attribute='last_key') | max %}
    {% if others or not has_same_key %}{% do whctl_hand_over_placeholders(source.name if others and has_same_key else none) %}{% endif %}
    {{ return({
        'relation': source.relation, 'key': history.key if has_same_key else source.key, 'last_key': last_key,
        'compared': history.columns if not has_same_key else history.key + history.type_2 if others else [],
        'is_own': not others and has_same_key,
    }) }}
{% endmacro %}

{#- Finds the table with a snapshot's keys: where it was last built or, if it has been removed, where its keys were
    saved. -#}
{% macro whctl_stored_history(unique_id, progress) %}
    {% set name = unique_id.split('.')[2] %}
    {% set place = progress.relation or [this.schema, this.identifier if unique_id == model.unique_id else name] %}
    {% set tables = [api.Relation.create(database=this.database, schema=place[0], identifier=place[1])] %}
    {% if unique_id == model.unique_id and tables[0] | string == this | string %}
        {% set tables = tables if load_cached_relation(this) is not none else [] %}
    {% elif not whctl_has_surrogate_keys(tables[0]) %}
        {% set tables = [] %}
    {% endif %}
    {% if progress and not tables and whctl_has_surrogate_keys(whctl_kept(unique_id, 'keys')) %}{% do tables.append(whctl_kept(unique_id, 'keys')) %}{% endif %}
    {% set table = tables | first or none %}
    {{ return({'name': name, 'relation': table, 'key': progress.key, 'last_key': whctl_last_key(name, table, progress)}) }}
{% endmacro %}

{% macro whctl_has_surrogate_keys(table) %}
    {% set query %}
        select 1 from information_schema.columns
        where table_schema = {{ whctl_text(table.schema) }} and table_name = {{ whctl_text(table.identifier) }} and column_name = 'dbt_scd_id'
    {% endset %}
    {{ return(whctl_run(query) | length > 0) }}
{% endmacro %}

{#- Guesses the former id of a snapshot that was renamed along with its dimension: the latest snapshot that has left the
    project, and had the same key and sources. Returns a list of at most one. -#}
{% macro whctl_former_names(history) %}
    {% set found = [] %}
    {% for node, state in whctl_run("select node, state from _whctl.progress where node like 'snapshot.%'") if node not in graph.nodes %}
        {% set state, origins = fromjson(state), whctl_origins(model.unique_id) | sort %}
        {% if state.key | sort == history.key | sort and state.get('origins', origins) == origins %}{% do found.append([state.last_key, node]) %}{% endif %}
    {% endfor %}
    {{ return((found | sort)[-1:] | map('last') | list) }}
{% endmacro %}

{% macro whctl_hand_over_placeholders(former) %}
    {% set statements %}
        delete from _whctl.reserved_keys where owner = {{ whctl_text(model.name) }};
        {% if former %}
        insert into _whctl.reserved_keys
        select {{ whctl_text(model.name) }}, member, member_key from _whctl.reserved_keys where owner = {{ whctl_text(former) }}
        {% endif %}
    {% endset %}
    {% do whctl_run(statements) %}
{% endmacro %}

{% macro whctl_dimensions_of(snapshot) %}
    {{ return(graph.nodes.values() | selectattr('config.meta.whctl_star') | selectattr('config.meta.whctl_star.kind', '==', 'dimension')
        | selectattr('config.meta.whctl_star.snapshot', '==', snapshot) | list) }}
{% endmacro %}

{#- The id of the snapshot that a dimension was last built from, or none. -#}
{% macro whctl_snapshot_behind(dimension) %}
    {% set origin = whctl_key_origins().get(dimension.unique_id) %}
    {% if origin %}{{ return(origin.snapshot) }}{% endif %}
    {#- Format 2 has only the dimension's record of the snapshot's name. #}
    {% set name = whctl_stored_stars().get(dimension.unique_id, {}).get('star', {}).get('snapshot') %}
    {{ return('snapshot.' ~ dimension.package_name ~ '.' ~ name if name and name != whctl_star(dimension).snapshot else name and whctl_node(name).unique_id) }}
{% endmacro %}

{#- A dimension's pre-hook. Records its snapshot, and stops the build if it is a new one that has not yet taken over the
    keys. -#}
{% macro whctl_follow_snapshot() %}
    {% if whctl_is_building() and not flags.EMPTY %}
        {% set snapshot, before = whctl_node(whctl_star(model).snapshot), whctl_snapshot_behind(model) %}
        {% if before and before != snapshot.unique_id and model.unique_id not in whctl_progress(snapshot.unique_id).get('dimensions', []) %}
            {% do whctl_fail('it was built from another snapshot, whose keys ' ~ snapshot.name ~ ' has yet to take over. Run `dbt build`.') %}
        {% endif %}
        {% do whctl_record_key_origin({'snapshot': snapshot.unique_id}) %}
    {% endif %}
{% endmacro %}
