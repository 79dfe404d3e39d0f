{#- In: the change logs of a header and its lines. Out: the lines' log with the header's columns.
    Deleting a header deletes its lines. A line whose header has not come yet has nulls in its place. -#}
{% macro header_lines(header, lines, grain, on, header_key=none, columns=none, prefix='', rename={}) %}
    {{ return(whctl_join_changes([
        {'model': lines, 'key': whctl_list(grain)},
        {
            'model': header, 'on': whctl_list(on), 'key': whctl_list(header_key or on),
            'columns': columns, 'prefix': prefix, 'rename': rename, 'is_header': true,
        },
    ])) }}
{% endmacro %}
