"""The rows of the catalogs, and the functions that look things up in them."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count
from typing import Any

from psycopg.postgres import types as registry

from whctl.common import sql
from whctl.serving.settings import Settings
from whctl.serving.tables import SCHEMA, Column, Table
from whctl.serving.types import MOMENTS, NUMBERS, Type

_FIRST_OID = 16384
_CATALOG_OIDS = {"pg_class": 1259, "pg_type": 1247, "pg_attribute": 1249, "pg_proc": 1255, "pg_database": 1262}
_CATALOG_OIDS |= {
    "pg_namespace": 2615,
    "pg_constraint": 2606,
    "pg_index": 2610,
    "pg_extension": 3079,
    "pg_attrdef": 2604,
}
_CATEGORIES = dict.fromkeys((*NUMBERS, "oid"), "N") | dict.fromkeys((*MOMENTS, "time", "timetz"), "D")
_CATEGORIES |= dict.fromkeys(("text", "varchar", "bpchar", "name"), "S") | {"bool": "B", "interval": "T"}
_NAMESPACES = {"pg_catalog": 11, "information_schema": 13000, SCHEMA: 2200}


class Contents:
    def __init__(self, tables: Mapping[str, Table], database: str, reserved: frozenset[str]) -> None:
        """`reserved` has the words that must be quoted."""
        self.rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._reserved, self._numbers = reserved, count(_FIRST_OID)
        self._oids = {name: next(self._numbers) for name in tables}
        self._indexes = {name: next(self._numbers) for name, table in tables.items() if table.key}
        self._definitions = dict[str, str]()
        """Of each constraint by its OID, and of each index by its OID and its column's number."""
        self.rows["pg_database"].append({"oid": 5, "datname": database})
        fixed = Settings.default("").values.items()
        self.rows["pg_settings"] += [
            {"name": name, "setting": value} for name, value in fixed if value and name != "timezone"
        ]
        self._add_types()
        for table in tables.values():
            self._add_table(table, tables)

    def functions(self) -> dict[str, list[str]]:
        """Returns each function's forms, as DuckDB's `create macro` takes them."""
        classes = {row["relname"]: row["oid"] for row in self.rows["pg_class"]} | _CATALOG_OIDS
        shown = {str(oid): self._quoted(name) for name, oid in classes.items()}
        spelt = {
            prefix + spelling: oid
            for name, oid in classes.items()
            for spelling in {self._quoted(name), sql.name(name), *[name] * name.islower()}
            for prefix in (("", "pg_catalog.") if name in _CATALOG_OIDS else ("", f"{SCHEMA}.", f'"{SCHEMA}".'))
        }
        titles = {str(each.oid): each.regtype for each in registry} | {
            str(each.array_oid): f"{each.regtype}[]" for each in registry
        }
        types = {name: each.oid for each in registry for name in (each.name, each.regtype)}
        described = {f"{row['objoid']} {row['objsubid']}": row["description"] for row in self.rows["pg_description"]}
        description, definition = _lookup(described), _lookup(self._definitions)
        found = {
            "obj_description": [f"{form} as {description}[concat_ws(' ', x, 0)]" for form in ("(x)", "(x, kind)")],
            "col_description": [f"(x, place) as {description}[concat_ws(' ', x, place)]"],
            "pg_get_constraintdef": [f"{form} as {definition}[concat_ws(' ', x)]" for form in ("(x)", "(x, pretty)")],
            "pg_get_indexdef": [
                f"(x) as {definition}[concat_ws(' ', x, 0)]",
                f"(x, place, pretty) as {definition}[concat_ws(' ', x, place)]",
            ],
            "format_type": [
                f"(x, size) as {_lookup(titles)}[cast(x as varchar)] || if(x = 1700 and size >= 4, "
                "concat('(', (cast(size as integer) - 4) >> 16, ',', (cast(size as integer) - 4) & 65535, ')'), '')"
            ],
            "quote_ident": [
                f"(x) as if(regexp_full_match(x, '[a-z_][a-z0-9_]*') and not list_contains({sorted(self._reserved)}, x), x, "
                """'"' || replace(x, '"', '""') || '"')"""
            ],
        }
        for kind, oids, names in (
            ("regclass", spelt, shown),
            ("regtype", types, titles),
            ("regnamespace", _NAMESPACES, {str(oid): name for name, oid in _NAMESPACES.items()}),
        ):
            found[f"to_{kind}"] = [
                f"(x) as coalesce(try_cast(x as uinteger), cast({_lookup(oids)}[cast(x as varchar)] as uinteger))"
            ]
            missing = """error(concat('"', x, '" does not exist'))"""
            found[kind] = [f"(x) as if(x is null, null, coalesce(whctl_to_{kind}(x), {missing}))"]
            found[f"{kind}_name"] = [f"(x) as coalesce({_lookup(names)}[cast(x as varchar)], cast(x as varchar))"]
        return found

    def _quoted(self, name: str) -> str:
        is_plain = name.isascii() and name.isidentifier() and name == name.lower() and name not in self._reserved
        return name if is_plain else sql.name(name)

    def _add_types(self) -> None:
        for each in registry:
            name = each.name.strip('"')
            own = {"oid": each.oid, "typname": name, "typlen": Type(each.name).size, "typinput": f"{name}in"}
            self.rows["pg_type"] += [
                own | {"typcategory": _CATEGORIES.get(name, "U"), "typarray": each.array_oid, "typelem": 0},
                {"oid": each.array_oid, "typname": f"_{name}", "typlen": -1, "typinput": "array_in"}
                | {"typcategory": "A", "typarray": 0, "typelem": each.oid},
            ]

    def _add_table(self, table: Table, tables: Mapping[str, Table]) -> None:
        oid, places = self._oids[table.name], {column.name: n for n, column in enumerate(table.columns, 1)}
        # psql looks for foreign keys only where there are triggers.
        has_triggers = bool(table.key or table.references)
        self._add_class(
            oid,
            table.name,
            table.columns,
            table.key,
            relhastriggers=has_triggers,
            relhasindex=bool(table.key),
            reltuples=table.rows,
        )
        for place, text in enumerate([table.description, *(column.description for column in table.columns)]):
            self.rows["pg_description"] += [{"objoid": oid, "objsubid": place, "description": text}] if text else []
        if table.key:
            index, name, key = self._indexes[table.name], f"{table.name}_pkey", [places[each] for each in table.key]
            listed, zeros = sql.listed(map(self._quoted, table.key)), [0] * len(key)
            self._add_class(index, name, [table.columns[n - 1] for n in key], [], relkind="i", relam=403)
            self.rows["pg_index"].append(
                {"indexrelid": index, "indrelid": oid, "indnatts": len(key), "indnkeyatts": len(key), "indkey": key}
                | dict.fromkeys(("indcollation", "indclass", "indoption"), zeros)
            )
            whole = f"CREATE UNIQUE INDEX {self._quoted(name)} ON {SCHEMA}.{self._quoted(table.name)} USING btree ({listed})"
            self._definitions |= {f"{index} {n}": text for n, text in enumerate([whole, *map(self._quoted, table.key)])}
            self._add_constraint(name, f"PRIMARY KEY ({listed})", contype="p", conrelid=oid, conindid=index, conkey=key)
        for column, (parent, parent_key) in table.references.items():
            self._add_constraint(
                f"{table.name}_{column}_fkey",
                f"FOREIGN KEY ({self._quoted(column)}) REFERENCES {self._quoted(parent)}({self._quoted(parent_key)})",
                contype="f",
                conrelid=oid,
                conindid=self._indexes[parent],
                conkey=[places[column]],
                confrelid=self._oids[parent],
                confkey=[1 + [each.name for each in tables[parent].columns].index(parent_key)],
            )

    def _add_class(self, oid: int, name: str, columns: list[Column], required: list[str], **more: object) -> None:
        self.rows["pg_class"].append({"oid": oid, "relname": name, "relnatts": len(columns)} | more)
        self.rows["pg_attribute"] += [
            {"attrelid": oid, "attname": each.name, "attnum": n, "attnotnull": each.name in required}
            | {"atttypid": each.type.oid, "attlen": each.type.size, "atttypmod": each.type.modifier}
            for n, each in enumerate(columns, 1)
        ]

    def _add_constraint(self, name: str, definition: str, **fields: object) -> None:
        oid = next(self._numbers)
        self.rows["pg_constraint"].append({"oid": oid, "conname": name} | fields)
        self._definitions[str(oid)] = definition


def _lookup(values: Mapping[str, object]) -> str:
    """A constant map, unlike a subquery, can be used anywhere in a query."""
    keys, found = (sql.listed(sql.text(str(each)) for each in side) for side in (values, values.values()))
    return f"map(cast([{keys}] as varchar[]), cast([{found}] as varchar[]))"
