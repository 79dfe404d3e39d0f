{#- Finds what models declared, and checks what they name. -#}

{% macro whctl_fail(message) %}
    {% do exceptions.raise_compiler_error(model.name ~ ': ' ~ message) %}
{% endmacro %}

{#- A model's name stands for its latest version, as in ref(). Any other version has its number after the name. -#}
{% macro whctl_model_name(node) %}
    {{ return(node.name ~ '_v' ~ node.version if node.version and node.version | string != node.latest_version | string else node.name) }}
{% endmacro %}

{% macro whctl_node(name) %}
    {% set own = graph.nodes.get('model.' ~ project_name ~ '.' ~ name) %}
    {% if own %}{{ return(own) }}{% endif %}
    {% set found = graph.nodes.values()
        | selectattr('name', '==', name) | selectattr('resource_type', 'in', ['model', 'snapshot', 'seed']) | list %}
    {% for node in found if whctl_model_name(node) == name %}{{ return(node) }}{% endfor %}
    {{ return(found[0] if found else whctl_fail('there is no model named ' ~ name ~ '.')) }}
{% endmacro %}

{#- The node that a ref() or a source() gave this relation for, or none. -#}
{% macro whctl_node_at(relation) %}
    {% set name = relation.identifier | replace('__dbt__cte__', '') %}
    {% if whctl_is_unit_test() %}
        {% for source in graph.sources.values() if name == source.source_name ~ '__' ~ source.identifier %}{{ return(source) }}{% endfor %}
    {% endif %}
    {% if relation.is_cte %}{{ return(graph.nodes.values() | selectattr('alias', '==', name) | rejectattr('resource_type', '==', 'test') | first) }}{% endif %}
    {% set found = whctl_inspector().node_at(relation.database, relation.schema, name) %}
    {{ return(found and (graph.nodes.get(found.unique_id) or graph.sources[found.unique_id])) }}
{% endmacro %}

{% macro whctl_relation(node) %}
    {{ return(whctl_given(node) if whctl_is_unit_test() else whctl_built_relation(node)) }}
{% endmacro %}

{% macro whctl_built_relation(node) %}
    {% if node.resource_type == 'source' and node.database == 'landing' %}{{ return(whctl_landed(node.schema, node.identifier)) }}{% endif %}
    {{ return(api.Relation.create(database=node.database, schema=node.schema, identifier=node.alias or node.identifier)) }}
{% endmacro %}

{#- What a kit model declared. The key and inputs of survivors() are its match's, which cannot be looked up while dbt parses. -#}
{% macro whctl_star(node) %}
    {% set star = (node.config.meta or {}).get('whctl_star', {}) %}
    {% if not (execute and star.match) %}{{ return(star) }}{% endif %}
    {% set matched = whctl_match_star(star.match) %}
    {{ return(dict(star, key=[matched.id], inputs=matched.sources)) }}
{% endmacro %}

{#- A source table's or a snapshot's `meta.whctl`. -#}
{% macro whctl_settings(node) %}
    {{ return((node.config.meta or {}).get('whctl') or (node.meta or {}).get('whctl') or {}) }}
{% endmacro %}

{% macro whctl_refs(names) %}
    {% set relations = [] %}
    {% for name in names %}{% do relations.append(whctl_ref(name)) %}{% endfor %}
    {{ return(relations) }}
{% endmacro %}

{% macro whctl_require_keys(given, what, required=[], optional=[]) %}
    {% if given is not mapping %}
        {% do whctl_fail(what ~ ' must hold keys and values: ' ~ (required + optional) | join(', ') ~ '.') %}
    {% endif %}
    {% for key in given if key not in required + optional %}
        {% do whctl_fail(what ~ ' has an unknown key `' ~ key ~ '`. Choose from: ' ~ (required + optional) | join(', ') ~ '.') %}
    {% endfor %}
    {% for key in required if not given.get(key) %}
        {% do whctl_fail(what ~ ' needs `' ~ key ~ '`.') %}
    {% endfor %}
{% endmacro %}

{#- Whether these models are there to be described. They are not while dbt parses, or compiles a new project. -#}
{% macro whctl_are_built(relations) %}
    {% if not execute or whctl_is_unit_test() %}{{ return(execute) }}{% endif %}
    {% for relation in relations %}
        {% if relation.is_cte %}
            {% do whctl_fail('the kit reads the columns of ' ~ relation.identifier | replace('__dbt__cte__', '')
                ~ ', so that model must be a view or a table, not ephemeral.') %}
        {% elif load_relation(relation) is none %}
            {% if whctl_is_building() %}{% do whctl_fail('build ' ~ relation.identifier ~ ' first.') %}{% endif %}
            {{ return(false) }}
        {% endif %}
    {% endfor %}
    {{ return(true) }}
{% endmacro %}

{#- A relation's columns, each with its type. Another model's are asked for once, since it was built before this one.
    So are the model's own while the kit is building it, until whctl_replace makes the table anew. -#}
{% macro whctl_columns(relation) %}
    {% set name = relation | string %}
    {% set scratch = whctl_notes('made by ' ~ model.unique_id).get(name) %}
    {% set known = scratch or (whctl_notes('own columns').get(model.unique_id, {}) if name == this | string else whctl_notes('columns')) %}
    {% if name in known %}{{ return(known[name].copy()) }}{% endif %}
    {% set lasting = whctl_lasting_name(relation, scratch) %}
    {% set columns = dict(whctl_inspector().earlier_columns.get(lasting, {})) if lasting and whctl_is_append_only() else {} %}
    {% for row in (adapter.dispatch('whctl_describe')(relation) if not columns else []) %}{% do columns.update({row[0]: row[1] | lower}) %}{% endfor %}
    {% if lasting and name != this | string %}{% do whctl_inspector().columns.update({lasting: columns.copy()}) %}{% endif %}
    {% if scratch or (relation.schema and not relation.schema.startswith('_whctl')) %}{% do known.update({name: columns.copy()}) %}{% endif %}
    {{ return(columns) }}
{% endmacro %}

{#- What a relation's columns are recorded under, from one refresh to the next: the id of its node or, for a scratch table,
    its model's with a digest of its query. -#}
{% macro whctl_lasting_name(relation, scratch) %}
    {% if not (execute and adapter.whctl().is_refresh) or whctl_is_unit_test() %}{{ return(none) }}{% endif %}
    {% if scratch %}{{ return(model.unique_id ~ '#' ~ scratch.digest) }}{% endif %}
    {% set node = whctl_inspector().node_at(relation.database, relation.schema, relation.identifier) if relation.schema and not (relation | string).lstrip().startswith('(') %}
    {{ return(node.unique_id if node else none) }}
{% endmacro %}

{#- A change log's own columns, without the four that every change log must have. -#}
{% macro whctl_log_columns(relation, name=none) %}
    {% set columns = whctl_columns(relation) %}
    {% for required in ['_op', '_changed_at', '_batch_id', '_seq'] if columns.pop(required, none) is none %}
        {% do whctl_fail((name or relation.identifier) ~ ' has no column ' ~ required
            ~ '. A staging model passes _op, _changed_at, _batch_id and _seq through from its source.') %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}

{% macro whctl_has_log_columns(relation) %}
    {{ return(not ['_op', '_changed_at', '_batch_id', '_seq'] | reject('in', whctl_columns(relation)) | list) }}
{% endmacro %}

{#- The columns of a model that may be a change log, or else ordinary rows. -#}
{% macro whctl_own_columns(relation) %}
    {{ return(whctl_log_columns(relation) if '_op' in whctl_columns(relation) else whctl_columns(relation)) }}
{% endmacro %}

{#- Stops the build before keys of unlike types are joined. An implicit cast would take the text 1.6 for the number 2. -#}
{% macro whctl_require_alike(names, types, other_names, other_types, other) %}
    {% for name, other_name in zip(names, other_names) %}
        {% set type, other_type = types[name], other_types[whctl_pick(other_name, other_types, 'the key of ' ~ other)[0]] %}
        {% if type and whctl_type_family(type) != whctl_type_family(other_type) %}
            {% do whctl_fail(name ~ ' is ' ~ type ~ ', and is looked up in ' ~ other_name ~ ' of ' ~ other ~ ', which is ' ~ other_type
                ~ '. Cast one of them in staging, so that they have one type.') %}
        {% endif %}
    {% endfor %}
{% endmacro %}

{% macro whctl_type_family(type) %}
    {{ return('exact number' if whctl_is_exact_number(type) else 'varchar' if type.startswith('enum') else type.split('(')[0]) }}
{% endmacro %}

{% macro whctl_is_exact_number(type) %}
    {{ return(modules.re.fullmatch('u?(tiny|small|big|huge)int|u?integer|decimal.*', type) is not none) }}
{% endmacro %}

{% macro whctl_is_number(type) %}
    {{ return(whctl_is_exact_number(type) or type in ['double', 'float', 'real']) }}
{% endmacro %}

{#- Refuses a seed's column of fractions, dates or booleans where text is needed, since their text may not be what was written. -#}
{% macro whctl_require_text(seed, columns, names) %}
    {% for name in names if columns[name] not in ['varchar', 'integer', 'bigint'] %}
        {% do whctl_fail('the seed ' ~ seed ~ ' must keep ' ~ name ~ ' as text, and dbt took it for ' ~ columns[name] ~ '. '
            ~ 'Give it `config: {column_types: {' ~ name ~ ': varchar}}`.') %}
    {% endfor %}
{% endmacro %}

{#- The columns whose names stand in a user's SQL. -#}
{% macro whctl_mentioned(text, columns) %}
    {% set found = [] %}
    {% for column in columns if modules.re.search('(?i)(?<!\\w)' ~ modules.re.escape(column) ~ '(?!\\w)', text) %}{% do found.append(column) %}{% endfor %}
    {{ return(found) }}
{% endmacro %}

{#- These names as `columns` spells them. -#}
{% macro whctl_pick(names, columns, what) %}
    {% set picked = [] %}
    {% for name in whctl_list(names) %}
        {% for column in columns if column | lower == name | lower %}
            {% do picked.append(column) %}
        {% else %}
            {% do whctl_fail(what ~ ' names `' ~ name ~ '`, which is not a column. Choose from: ' ~ columns | join(', ') ~ '.') %}
        {% endfor %}
    {% endfor %}
    {{ return(picked) }}
{% endmacro %}

{% macro whctl_require_distinct(names, way_out) %}
    {% set lowered = names | map('lower') | list %}
    {% for name in lowered if lowered.count(name) > 1 %}
        {% do whctl_fail('it would have two columns named ' ~ name ~ '. ' ~ way_out) %}
    {% endfor %}
{% endmacro %}
