"""The rules of history in plain Python, written apart from the kit. An event is a dict with op, at, n and its values."""

from itertools import pairwise

from harness import END


def timelines(events, *key):
    """Each key's events in order, with only the last of those at one instant."""
    found, live = {}, {tuple(event[column] for column in key) for event in events if event["op"] == "upsert"}
    for event in sorted(events, key=lambda event: (event["at"], event["n"])):
        own = tuple(event[column] for column in key)
        found.setdefault(own, {})[event["at"]] = event | {"was_ever_live": own in live}
    return {key: list(by_time.values()) for key, by_time in found.items()}


def periods(timeline, columns):
    """[values, from, to] for each stretch in which the key is present and these columns stay the same."""
    found = []
    for event in timeline:
        values = tuple(event[column] for column in columns) if event["op"] == "upsert" else None
        if not found or found[-1][0] != values:
            if found:
                found[-1][2] = event["at"]
            found.append([values, event["at"], END])
    return [period for period in found if period[0] is not None]


def overwritten(timeline, type_0, type_1, type_3):
    upserts = [event for event in timeline if event["op"] == "upsert"]
    first = next((event[type_0] for event in upserts if event[type_0] is not None), None)
    steps = [(a[type_3], b["at"]) for a, b in pairwise(upserts) if a[type_3] != b[type_3]]
    return (first, upserts[-1][type_1], upserts[-1][type_3], *(steps[-1] if steps else (None, None)))


def version_for(starts, instant):
    """The start of the version in force, or else of the last before, or else of the first."""
    before = [start for start in starts if instant is not None and start <= instant]
    return before[-1] if before else starts[0] if starts else None


def looked_up(timeline, instant):
    """The event in force, where the first one covers all earlier time."""
    return next((event for event in reversed(timeline) if event["at"] <= instant), timeline[0] if timeline else None)


def joined(timeline, on, lookups, column, cascade=False):
    """A timeline with `column` taken, at each instant, from the row that `on` points to."""
    if not cascade:
        lookups = {
            key: [e for e in events if e["op"] == "upsert" or not e["was_ever_live"]] for key, events in lookups.items()
        }
    instants = {event["at"] for events in [timeline, *lookups.values()] for event in events}
    result = []
    for instant in sorted(instant for instant in instants if instant >= timeline[0]["at"]):
        event = looked_up(timeline, instant)
        other = looked_up(lookups.get((event[on],), []), instant) or {"op": "upsert", column: None}
        result.append(
            event
            | {"at": instant, column: other[column]}
            | ({"op": "delete"} if cascade and other["op"] == "delete" else {})
        )
    return result
