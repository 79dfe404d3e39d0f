"""The tables in which the kit, and publishing, keep their records inside the warehouse."""

from whctl.common import sql

KIT_TABLES = {
    # How far each model has read, and how many keys its last build recomputed (null for all of them).
    "progress": "node varchar, state varchar, keys_recomputed bigint",
    # What each dimension, fact and aggregate is, and which builds of the others it was made from. Both are JSON.
    "stars": """node varchar, name varchar, schema_name varchar, relation varchar,
        stamp varchar, inputs varchar, star varchar, row_count bigint""",
    # What an incremental model of the user's, or a model before it, was built by and from. It is JSON.
    "made_from": "node varchar, state varchar",
    # For each dimension, the snapshot or the columns that its surrogate keys stand for. It outlives the model.
    "key_origins": "node varchar, origin varchar",
    "fact_years": "node varchar, year integer",
    # Surrogate keys that no snapshot records: of placeholders, combinations of flags, and bridges' groups.
    "reserved_keys": "owner varchar, member varchar, member_key bigint",
    "ignored_changes": """snapshot varchar, member varchar, column_name varchar, kept varchar, attempted varchar,
        changed_at timestamp(6)""",
    # Each change that breaks a rule of cleanse(). It is open until a later change replaces it. The batch is the landing's.
    "broken_rules": """node varchar, source_table varchar, rule varchar, action varchar, member varchar, column_name varchar,
        text varchar, record varchar, changed_at timestamp(6), batch_id bigint, seq bigint, is_open boolean""",
    "doubtful_pairs": """node varchar, source varchar, source_key varchar, other_source varchar, other_source_key varchar,
        score double, reason varchar, record varchar, other_record varchar""",
}
BY_NODE = ["progress", "stars", "made_from", "fact_years", "broken_rules", "doubtful_pairs"]
"""Those whose rows go when their model does."""

# What the last publish had built, and plain dbt since. `shelved_view` is the SQL of a view that was taken out because it reads the landing.
_PUBLISHED = "node varchar, schema_name varchar, name varchar, shelved_view varchar"
# Of the schema `main`, in lower case: see whctl.engines.duckdb.describing.
_COLUMNS = "table_name varchar, column_name varchar, description varchar, is_personal boolean"
# The personal columns that each column of a table which is not rebuilt has ever been made from.
_HELD = "node varchar, column_name varchar, table_id varchar, source_column varchar"


def create_kit_tables(con: sql.Connection) -> None:
    tables = KIT_TABLES | {"published": _PUBLISHED, "columns": _COLUMNS, "held_personal": _HELD}
    statements = (f"create table if not exists _whctl.{name} ({columns})" for name, columns in tables.items())
    con.execute(";".join(["create schema if not exists _whctl", *statements]))
