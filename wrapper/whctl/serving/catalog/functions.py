"""The functions that a query of the catalog may call, beside those that look things up in it."""

AGGREGATES = frozenset({"count", "min", "max", "sum", "bool_and", "bool_or", "array_agg", "string_agg"})
SAME_IN_DUCKDB = AGGREGATES | {
    *(
        "coalesce",
        "nullif",
        "greatest",
        "least",
        "abs",
        "lower",
        "upper",
        "length",
        "replace",
        "concat",
        "split_part",
        "starts_with",
    ),
    *(
        "row_number",
        "rank",
        "dense_rank",
        "unnest",
        "generate_subscripts",
        "generate_series",
        "array_position",
        "array_to_string",
    ),
}
_NO_TEXT = "cast(null as varchar)"
_READS = "(x, what) as regexp_matches(what, '(?i)select|usage|connect')"
MACROS = {
    **{f"pg_{kind}_is_visible": ["(x) as x is not null"] for kind in ("table", "type", "collation", "function")},
    **{
        f"has_{kind}_privilege": [_READS, _READS.replace("x,", "who, x,")]
        for kind in ("table", "any_column", "schema", "database")
    },
    "has_column_privilege": [_READS.replace("x,", "x, part,"), _READS.replace("x,", "who, x, part,")],
    "pg_get_userbyid": ["(x) as 'whctl'"],
    "pg_get_expr": [f"(x, relation) as {_NO_TEXT}", f"(x, relation, pretty) as {_NO_TEXT}"],
    "pg_get_viewdef": [f"(x) as {_NO_TEXT}", f"(x, pretty) as {_NO_TEXT}"],
    "pg_get_partkeydef": [f"(x) as {_NO_TEXT}"],
    "pg_get_serial_sequence": [f"(x, part) as {_NO_TEXT}"],
    "shobj_description": [f"(x, kind) as {_NO_TEXT}"],
    **{
        f"pg_{kind}_size": ["(x) as cast(null as bigint)"]
        for kind in ("table", "relation", "total_relation", "indexes", "database")
    },
    "pg_size_pretty": [f"(x) as {_NO_TEXT}"],
    "pg_encoding_to_char": ["(x) as 'UTF8'"],
    "pg_partition_ancestors": ["(x) as cast(x as uinteger)"],
    "pg_my_temp_schema": ["() as cast(0 as uinteger)"],
    "pg_is_other_temp_schema": ["(x) as false"],
    "current_schemas": ["(all_of_them) as if(all_of_them, ['pg_catalog', 'main'], ['main'])"],
    "string_to_array": ["(x, separator) as string_split(x, separator)"],
    "array_lower": ["(x, dimension) as if(len(x) > 0, 1, null)"],
    "array_upper": ["(x, dimension) as cast(nullif(len(x), 0) as integer)"],
    "array_length": ["(x, dimension) as cast(nullif(len(x), 0) as integer)"],
    "_pg_expandarray": ["(x) as unnest(list_transform(x, lambda item, place: {x: item, n: cast(place as integer)}))"],
}
"""Each one's forms. DuckDB has it under its name with `whctl_` in front."""
