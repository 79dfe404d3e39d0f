"""A real project in a temporary folder, driven through the CLI."""

import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import chdir, closing, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import duckdb
import yaml

from whctl.cli import main

REPOSITORY = Path(__file__).parents[1]
END = datetime(9999, 12, 31)


def at(text):
    return datetime.fromisoformat(text)


def error_of(result, name):
    return next(block for block in result.err.split("\n\n") if f" {name} failed" in block)


@dataclass
class Result:
    status: int
    out: str
    err: str


class Warehouse:
    def __init__(self, root):
        self.root = Path(root)
        self.sources, self.snapshots, self.stars = {}, {}, []

    @classmethod
    def new(cls, root, *options):
        root.mkdir(parents=True, exist_ok=True)
        wh = cls(root)
        wh.run("init", ".", *options)
        return wh

    @classmethod
    def example(cls, root, name):
        leftovers = shutil.ignore_patterns("*.duckdb", ".whctl", "target", "logs", "data")
        for folder in ("macros", f"examples/{name}"):
            shutil.copytree(REPOSITORY / folder, root / folder, ignore=leftovers)
        return cls(root / "examples" / name)

    def run(self, *arguments, status=0):
        """Runs whctl in this process. A `status` of None accepts any."""
        out, err, code = io.StringIO(), io.StringIO(), 0
        with chdir(self.root), redirect_stdout(out), redirect_stderr(err):
            try:
                main(list(arguments))
            except SystemExit as stop:
                code = stop.code
        assert status is None or code == status, f"exit status {code}\n{out.getvalue()}{err.getvalue()}"
        return Result(code, out.getvalue(), err.getvalue())

    def start(self, *arguments, program="whctl", **environment):
        command = [str(Path(sys.executable).with_name(program)), *arguments]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.root, env=os.environ | environment, **options)

    def spawn(self, *arguments, status=0, **options):
        """Runs whctl, or another `program`, in a process of its own."""
        process = self.start(*arguments, **options)
        out, err = process.communicate(timeout=300)
        assert process.returncode == status, f"exit status {process.returncode}\n{out}{err}"
        return Result(process.returncode, out, err)

    def write(self, name, content):
        """Writes a file that looks an hour old, so that no extraction waits for it to settle."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(path, (time.time() - 3600,) * 2)
        return path

    def csv(self, name, *lines):
        return self.write(f"data/{name}", "".join(f"{line}\n" for line in lines))

    def sqlite(self, script, name="app"):
        (self.root / "data").mkdir(exist_ok=True)
        with closing(sqlite3.connect(self.root / f"data/{name}.db")) as database:
            database.executescript(script)

    def timezone(self, zone):
        settings = (self.root / "dbt_project.yml").read_text()
        self.write("dbt_project.yml", settings.replace("timezone: UTC", f"timezone: {zone}"))

    def declare(self, table, columns, source="files", url=None, source_settings=None, **settings):
        """`columns` maps a name to its type, or to its type and settings. The source `db` is the SQLite database."""

        def meta(given):
            return {"config": {"meta": {"whctl": {key.rstrip("_"): value for key, value in given.items()}}}}

        declared = [
            {"name": name, "data_type": kind}
            if isinstance(kind, str)
            else {"name": name, "data_type": kind[0]} | meta(kind[1])
            for name, kind in columns.items()
        ]
        url = url or ("sqlite:///data/app.db" if source == "db" else "data")
        entry = self.sources.setdefault(source, {"name": source, "database": "landing", "tables": []})
        entry |= meta({"url": url} | (source_settings or {}))
        entry["tables"] = [known for known in entry["tables"] if known["name"] != table]
        entry["tables"].append({"name": table, "columns": declared} | meta(settings))
        self.write("models/staging/_sources.yml", yaml.safe_dump({"sources": list(self.sources.values())}))

    def stage(self, table, query="select * from {source}", source="files"):
        self.write(
            f"models/staging/stg_{table}.sql", query.replace("{source}", f"{{{{ source('{source}', '{table}') }}}}")
        )

    def model(self, name, text):
        self.write(f"models/{'staging' if name.startswith('stg_') else 'marts'}/{name}.sql", text)
        if name.startswith(("dim_", "fct_", "bridge_", "agg_")) and name not in self.stars:
            self.stars.append(name)
            entries = [{"name": star, "data_tests": ["star"]} for star in self.stars]
            self.write("models/marts/_models.yml", yaml.safe_dump({"models": entries}))

    def dimension(self, name, key, staging=None, arguments="", **history):
        """Makes `<name>_history` and `dim_<name>`, whose surrogate key is `<name>_key`."""
        config = {"strategy": "change_log", "unique_key": key, "meta": {"whctl": history}}
        self.snapshots[name] = {
            "name": f"{name}_history",
            "relation": f"ref('{staging or 'stg_' + name}')",
            "config": config,
        }
        self.write("snapshots/histories.yml", yaml.safe_dump({"snapshots": list(self.snapshots.values())}))
        self.model(f"dim_{name}", f"{{{{ dimension('{name}_history', key='{name}_key', {arguments}) }}}}")

    def fact(self, name, staging=None, **arguments):
        given = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
        self.model(f"fct_{name}", f"{{{{ fact('{staging or 'stg_' + name}', {given}) }}}}")

    def query(self, sql, database="warehouse"):
        with duckdb.connect(self.root / f"{database}.duckdb", read_only=True) as con:
            return con.execute(sql).fetchall()

    def landed(self, sql):
        return self.query(sql, "landing")

    def log(self, table, columns="* exclude (_batch_id, _seq)"):
        return self.landed(f"select {columns} from {table} order by _batch_id, _seq")

    def live(self, table, key, columns):
        """What the log says is in the source now."""
        last = f"row_number() over (partition by {key} order by _changed_at desc, _seq desc) = 1"
        return self.landed(f"select {columns} from (from {table} qualify {last}) where _op = 'upsert' order by all")

    def rejects(self, columns="line, column_name, text"):
        return self.landed(f"select {columns} from _whctl.rejects where is_open order by file, line, record")

    def recomputed(self, name):
        """How many keys the model's last build recomputed. None for all of them."""
        return self.query(f"select keys_recomputed from _whctl.progress where node like '%.{name}'")[0][0]

    def tables(self, schemas=("main", "snapshots")):
        names = self.query(
            f"select table_schema || '.' || table_name from information_schema.tables where table_schema in {schemas}"
        )
        # A sum of floats depends on the order of its terms.
        return {
            name: [
                tuple(round(v, 9) if isinstance(v, float) else v for v in row)
                for row in self.query(f"from {name} order by all")
            ]
            for (name,) in names
        }

    def read(self, name, content, columns, status=0, **settings):
        """Lands one file as a table of its own. Returns its rows, or what was printed if a failure is expected."""
        table = f"t{len(self.sources.get('files', {}).get('tables', []))}"
        self.write(f"data/{name}", content)
        self.declare(table, columns, **{"capture": "append", "from_": name} | settings)
        self.last = self.run("extract", f"files.{table}", status=status)
        if status:
            return self.last.err
        return self.log(f"files.{table}", "columns(lambda name: name not like '\\_%' escape '\\')")

    def propose(self, *options):
        """Runs `init --from data`, and returns the new project, with what was printed as its `proposal`."""
        wh = Warehouse(self.root / "wh")
        wh.proposal = " ".join(self.run("init", "wh", "--from", "data", *options).out.split())
        [source] = yaml.safe_load((wh.root / "models/staging/_sources.yml").read_text())["sources"]
        wh.declared = {table["name"]: table for table in source["tables"]}
        return wh

    def rows(self, table, columns=None):
        """The live rows of a proposed table, in the order in which they landed."""
        declared = self.declared[table]
        key = ", ".join(declared["config"]["meta"]["whctl"].get("key", ["_row_id"]))
        columns = columns or ", ".join(f'"{column["name"]}"' for column in declared["columns"])
        last = f"row_number() over (partition by {key} order by _changed_at desc, _seq desc) = 1"
        return self.landed(
            f"select {columns} from (from data.\"{table}\" qualify {last}) where _op = 'upsert' order by _seq"
        )

    def tamper(self, script, database="warehouse"):
        with duckdb.connect(self.root / f"{database}.duckdb") as con:
            con.execute(script)

    def audit(self, *arguments, status=0):
        """The audit's lines, by account."""
        accounts = {}
        for line in json.loads(self.run("audit", *arguments, "--format", "json", status=status).out):
            accounts.setdefault(line["account"], []).append(line)
        return accounts

    def audit_problems(self, *arguments):
        lines = [line for lines in self.audit(*arguments, status=1).values() for line in lines]
        return [(line["stage"], line["account"], line["keys"]) for line in lines if line["kind"] == "problem"]
