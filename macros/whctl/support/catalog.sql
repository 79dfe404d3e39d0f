{#- Each dimension, fact and aggregate commits a record of itself with its rows, in _whctl.stars: its declaration, a stamp
    for this build, and the stamps of the stars it was built from. The navigator reads these, so the warehouse file says by
    itself what is in it, and whether an aggregate has been left behind by its fact. -#}

{% macro whctl_record_star(more={}, stored=none) %}
    {% if not whctl_is_building() %}{{ return('') }}{% endif %}
    {% set star, stored, inputs = whctl_star(model).copy(), stored or (whctl_stored_stars() if whctl_reads_stars() else {}), {} %}
    {% set checksum = whctl_notes('contents').get(model.unique_id) %}
    {% do star.update(more) %}
    {% for node in model.depends_on.nodes if node in stored %}{% do inputs.update({node: stored[node].stamp}) %}{% endfor %}
    {% set row %}
        select
            {{ whctl_text(model.unique_id) }}, {{ whctl_text(whctl_model_name(model)) }}, {{ whctl_text(this.schema) }}, {{ whctl_text(this.identifier) }},
            {{ whctl_text(invocation_id) }}, {{ whctl_text(tojson(inputs)) }}, {{ whctl_text(tojson(star)) }},
            {{ 'cast(' ~ checksum.split(' ')[0] ~ ' as bigint)' if checksum else 'count(*) from ' ~ this }}
    {% endset %}
    {{ whctl_record('stars', ['name', 'schema_name', 'relation', 'stamp', 'inputs', 'star', 'row_count'], row) }}
{% endmacro %}

{% macro whctl_reads_stars() %}
    {% for node in model.depends_on.nodes if node.startswith('model.') and whctl_star(graph.nodes[node]) %}{{ return(true) }}{% endfor %}
    {{ return(false) }}
{% endmacro %}

{% macro whctl_record_dimension() %}
    {% if not whctl_is_building() %}{{ return('') }}{% endif %}
    {% set types = whctl_progress(whctl_node(whctl_star(model).snapshot).unique_id).get('types', {}) %}
    {{ whctl_record_star({'natural_key': types.get('key', []) + types.get('generation', [])}) }}
{% endmacro %}

{% macro whctl_stored_stars() %}
    {% set stored = {} %}
    {% for node, stamp, inputs, star, row_count in whctl_run('select node, stamp, inputs, star, row_count from _whctl.stars') %}
        {% do stored.update({node: {'stamp': stamp, 'inputs': fromjson(inputs), 'star': fromjson(star), 'row_count': row_count}}) %}
    {% endfor %}
    {{ return(stored) }}
{% endmacro %}

{% macro whctl_is_fresh(node, stored) %}
    {% for input, stamp in stored[node].inputs.items() if input not in stored or stored[input].stamp != stamp or not whctl_is_fresh(input, stored) %}
        {{ return(false) }}
    {% endfor %}
    {{ return(true) }}
{% endmacro %}
