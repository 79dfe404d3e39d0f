{#- Lays SQL out as a person would, so that a compiled model can be read. -#}

{#- Trims a piece of SQL, and indents every line after its first. A line break inside quotes is left as it is. -#}
{% macro whctl_indent(text, depth=1) %}
    {% set quoted = "(?<!\\w)[eE]'(?:\\\\.|[^'\\\\])*+'|'[^']*+'|\"[^\"]*+\"|--[^\\n]*+|/\\*.*?\\*/|\\$(\\w*)\\$.*?\\$\\2\\$" %}
    {% set indented = modules.re.sub('(?s)((?:' ~ quoted ~ "|[^\\n'\"$/eE-]++|[^\\n])*+\\n+)", '\\1' ~ '    ' * depth, (text | trim) ~ '\n') %}
    {{ return(indented | trim) }}
{% endmacro %}

{#- A list of columns or expressions, one to a line. -#}
{% macro whctl_lines(items, depth=1) %}
    {{ return(whctl_indent(items | join(',\n'), depth)) }}
{% endmacro %}

{#- A query, or a user's expression that may end in a comment, in brackets on lines of their own. -#}
{% macro whctl_brackets(text, depth=0) %}
    {{ return('(\n' ~ '    ' * (depth + 1) ~ whctl_indent(text, depth + 1) ~ '\n' ~ '    ' * depth ~ ')') }}
{% endmacro %}

{% macro whctl_cte(name, query) %}
    {{ return(name ~ ' as ' ~ whctl_brackets(query)) }}
{% endmacro %}

{#- A whole query, from its CTEs and the select that follows them. -#}
{% macro whctl_with(ctes, query) %}
    {{ return(('with ' ~ ctes | map('trim') | join(',\n\n') ~ '\n\n' if ctes else '') ~ query | trim) }}
{% endmacro %}

{#- A `where` clause on a new line, of the conditions that are not none. With no such condition, nothing. -#}
{% macro whctl_where(conditions, depth=0) %}
    {% set given = conditions | select | list %}
    {{ return('\n' ~ '    ' * depth ~ 'where ' ~ whctl_indent(given | join('\nand '), depth + 1) if given else '') }}
{% endmacro %}

{#- The name of a CTE or a working column, made of a user's word and one of the kit's. It is quoted only if it must be. -#}
{% macro whctl_cte_name(word, suffix, taken=[]) %}
    {% set name = word | lower ~ '_' ~ suffix %}
    {% set name = name if modules.re.fullmatch('[a-z_][a-z0-9_]*', name) else whctl_name(name) %}
    {{ return(whctl_cte_name(word, suffix ~ '_again', taken) if name in taken else name) }}
{% endmacro %}
