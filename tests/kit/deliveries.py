"""One history of events, as each capture technique's source would show it.

`deliver(share)` writes the source as it is after that share of the history, and returns the events that whctl can know of.
"""

import json
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta


class Source:
    source, options = "files", ()

    def __init__(self, wh, rng, events, tables, keys):
        self.wh, self.rng, self.events, self.tables, self.keys = wh, rng, events, tables, keys
        self.columns, self.seen, self.files = {"at": "timestamp"}, [], 0

    def key(self, event):
        return (event["table"], *(event[column] for column in self.keys[event["table"]]))

    def write(self, name, events):
        for table in self.tables:
            rows = (json.dumps(event, default=str) for event in events if event["table"] == table)
            self.wh.csv(f"{table}_{name}.jsonl", *rows)

    def state(self, instant):
        """Each live key's last event."""
        past = sorted(
            (event for event in self.events if event["at"] <= instant), key=lambda event: (event["at"], event["n"])
        )
        return {
            key: event for key, event in {self.key(event): event for event in past}.items() if event["op"] == "upsert"
        }


class Feed(Source):
    """Events in any order, some of them twice."""

    def settings(self, table):
        return {"capture": "feed", "changed_at": "at", "op": "op", "sequence": "n", "from_": f"{table}_*.jsonl"}

    def deliver(self, share):
        if not self.seen:
            self.rng.shuffle(self.events)
        start, self.seen, self.files = len(self.seen), self.events[: round(share * len(self.events))], self.files + 1
        self.write(self.files, self.seen[start:] + self.rng.sample(self.seen, 10))
        return self.seen


class Append(Source):
    """Rows in any order, with a column that marks the deleted ones. Of two at one instant, the later to land holds."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.columns |= {"op": "varchar"}
        self.rng.shuffle(self.events)
        self.events = [event | {"n": n} for n, event in enumerate(self.events)]

    def settings(self, table):
        return {"capture": "append", "changed_at": "at", "deleted_when": "op = 'delete'", "from_": f"{table}_*.jsonl"}

    def deliver(self, share):
        start, self.seen, self.files = len(self.seen), self.events[: round(share * len(self.events))], self.files + 1
        self.write(self.files, self.seen[start:])
        members = {}
        for event in sorted(self.seen, key=lambda event: event["at"]):
            members.setdefault(self.key(event), []).append(event)
        # A person who is deleted when first seen was a member until then.
        firsts = [
            [event for event in own if event["at"] == own[0]["at"]]
            for key, own in members.items()
            if key[0] == "people"
        ]
        deleted = [first for first, *at_once in firsts if first["op"] == "delete" and not at_once]
        return self.seen + [event | {"op": "upsert", "at": datetime(1900, 1, 1)} for event in deleted]


class Compare(Source):
    """A whole extract for each day, in any order."""

    options = ("--accept-deletes", "files")

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.days = sorted({event["at"] for event in self.events})
        self.rng.shuffle(self.days)
        self.columns, self.delivered = {}, 0

    def settings(self, table):
        return {"capture": "compare", "from_": f"{table}_*.jsonl"}

    def deliver(self, share):
        days = self.days[: round(share * len(self.days))]
        for day in days[self.delivered :]:
            self.write(f"{day:%F}", self.state(day).values())
        self.delivered, seen, before = len(days), [], {}
        for day in sorted(days):
            now = self.state(day)
            seen += [event | {"at": day} for event in now.values()]
            seen += [event | {"at": day, "op": "delete"} for key, event in before.items() if key not in now]
            before = now
        return seen


class Timestamp(Source):
    """A database that is read now and then. States between two readings are lost, and a delete is dated at the reading."""

    source, before = "db", None

    def settings(self, table):
        return {"capture": "timestamp", "changed_at": "at"}

    def deliver(self, share):
        self.files += 1
        instant = datetime(2025, 1, 1, 12) + timedelta(days=int(share * 11), minutes=self.files)
        now, before = self.state(instant), self.before or {}
        (self.wh.root / "data").mkdir(exist_ok=True)
        with closing(sqlite3.connect(self.wh.root / "data/app.db")) as database, database:
            for table, columns in self.tables.items():
                names = [*columns, "at"]
                rows = [
                    [e[name] if e[name] is None else str(e[name]) for name in names]
                    for e in now.values()
                    if e["table"] == table
                ]
                database.executescript(f"create table if not exists {table} ({', '.join(names)}); delete from {table}")
                database.executemany(f"insert into {table} values ({', '.join('?' * len(names))})", rows)
        self.seen += [event for key, event in now.items() if before.get(key) is not event]
        self.seen += [event | {"at": instant, "op": "delete"} for key, event in before.items() if key not in now]
        self.before, self.options = now, ("--accept-deletes", "db", "--as-of", instant.isoformat())
        return self.seen
