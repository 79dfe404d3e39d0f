"""Normalises the spelling of each column, and drops the values that stand for "not known"."""

from collections.abc import Mapping

from whctl.build.tasks.matching.kinds import NAMES, PERSONAL, Field
from whctl.common import sql

BLANKS = "'unknown', 'n/a', 'none', 'null', 'not known', 'not given', 'missing', 'tbd'"
DUMMY_DATES = "'00010101', '17530101', '18991230', '18991231', '19000101', '19010101', '19700101', '99991231'"
TITLES = r"^((mr|mrs|ms|miss|mx|dr|prof|rev|sir)\b\.?\s+)+"
SUFFIXES = r"[\s,]+(jr|sr|ii|iii|iv|phd|md|esq)\.?$"
GENERATION = r"[\s,](jr|sr|ii|iii|iv)\b"
STREET_WORDS = {"street": "st", "road": "rd", "avenue": "ave", "drive": "dr", "lane": "ln", "apartment": "apt"}
LETTERS = {"ß": "ss", "ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d", "ı": "i"}  # that have no accent to strip

HOUSEHOLD = 8  # the most people who share a real email address, phone or identifier
RECORDS_OF_ONE = 200  # the most records that do


def clean(db: sql.Connection, source: str, kinds: Mapping[str, str]) -> list[Field]:
    """Makes the table `cleaned` from `source`, whose columns are `record`, then c0, c1… in the order of `kinds`."""
    values = _values(kinds)
    fields = list(values)
    folded = (f"{_folded(f'c{i}')} as c{i}" for i in range(len(kinds)))
    columns = (f"nullif({value}, '') as {field.column}" for field, value in values.items())
    order = sql.listed(field.column for field in sorted(fields, key=lambda field: field.kind not in NAMES))
    # Numbered by content, so that no tie is broken by the order of rows, and like records are neighbours.
    db.execute(f"""
        create table cleaned as
        select row_number() over (order by {order}, record) as unique_id, *
        from (select record, {sql.listed(columns)} from (select record, {sql.listed(folded)} from {source}))""")
    for field in fields:
        _drop_dummies(db, field, fields)
    return [field for field in fields if sql.value(db, f"select count({field.column}) from cleaned")]


def _values(kinds: Mapping[str, str]) -> dict[Field, str]:
    values = {}
    parts: dict[str, list[tuple[str, str]]] = {kind: [] for kind in NAMES}
    for i, (label, kind) in enumerate(kinds.items()):
        if kind in NAMES and not parts[kind]:
            parts[kind].append((label, _plain(_bare_name(f"c{i}"))))
        elif kind not in ("name", "title"):
            # A second given or family name, such as a middle name, is no ground for telling relatives apart.
            values[Field(f"f{i}", "other" if kind in NAMES else kind, label)] = _spelling(f"c{i}", kind)
    for i, (label, kind) in enumerate(kinds.items()):
        if kind == "name":
            in_order = rf"regexp_replace({_bare_name(f'c{i}')}, '^([^,]*),(.*)$', '\2 \1')"
            words = rf"regexp_extract_all({_bare_name(f'trim({in_order})')}, '\S+')"
            parts["given_name"].append((f"{label} (given)", _plain(f"case when len({words}) > 1 then {words}[1] end")))
            parts["family_name"].append((f"{label} (family)", _plain(f"{words}[-1]")))
    names = {
        Field(kind, kind, found[0][0]): "coalesce(" + sql.listed(f"nullif({value}, '')" for _, value in found) + ")"
        for kind, found in parts.items()
        if found
    }
    if written := [
        (f"c{i}", label) for i, (label, kind) in enumerate(kinds.items()) if kind in (*NAMES, "name", "title")
    ]:
        whole = f"concat_ws(',', '', {sql.listed(column for column, _ in written)})"
        names[Field("generation", "generation", f"{written[-1][1]} (title or suffix)")] = rf"""
            case when regexp_matches({whole}, ',(mrs|ms|miss)\b') then 'ms'
                else coalesce(nullif(regexp_extract({whole}, '{GENERATION}', 1), ''), regexp_extract({whole}, ',(mr)\b', 1)) end"""
    return names | values


def _folded(value: str) -> str:
    value = f"strip_accents(lower(trim({value})))"
    for letter, plain in LETTERS.items():
        value = f"replace({value}, '{letter}', '{plain}')"
    return f"case when {value} not in ({BLANKS}) then {value} end"


def _plain(value: str) -> str:
    return rf"regexp_replace({value}, '[^\pL\pN]', '', 'g')"


def _bare_name(value: str) -> str:
    return f"regexp_replace(regexp_replace({value}, '{TITLES}', ''), '{SUFFIXES}', '')"


def _spelling(value: str, kind: str) -> str:
    if kind == "email":
        return rf"regexp_replace({value}, '\s', '', 'g')"
    if kind == "phone":
        # The last ten digits leave out most country codes.
        return f"regexp_extract(ltrim(regexp_replace({value}, '[^0-9]', '', 'g'), '0'), '[0-9]{{6,10}}$')"
    if kind == "birth_date":
        written = f"try_strptime({value}, ['%Y-%m-%d', '%Y/%m/%d', '%d/%m/%Y', '%m/%d/%Y', '%d.%m.%Y'])"
        return f"coalesce(strftime({written}, '%Y%m%d'), left(regexp_replace({value}, '[^0-9]', '', 'g'), 8))"
    if kind == "address":
        for word, short in STREET_WORDS.items():
            value = rf"regexp_replace({value}, '\b{word}\b', '{short}', 'g')"
    return _plain(value)


def _drop_dummies(db: sql.Connection, field: Field, fields: list[Field]) -> None:
    column = field.column
    # Distinct initials are counted, so that two spellings of a name are one person. A record with no name counts as a
    # person of its own.
    initials = sql.listed([*(f"left({name.column}, 1)" for name in fields if name.kind in NAMES), "''"])
    shared = f"count(distinct coalesce(nullif(concat({initials}), ''), cast(unique_id as varchar))) > {HOUSEHOLD}"
    one_character = f"(length({column}) > 3 and replace({column}, left({column}, 1), '') = '')"
    if field.kind in PERSONAL:
        dummy = f"{shared} or count(*) > {RECORDS_OF_ONE} or {one_character}"
    elif field.kind in ("birth_date", "address"):
        # Strangers do share these, so a dummy is one that is far more common than the rest.
        usual = f"(select count({column}) / count(distinct {column}) from cleaned)"
        dummy = f"({shared} and count(*) > 50 * {usual}) or {one_character} or {column} in ({DUMMY_DATES})"
    else:
        return
    db.execute(
        f"update cleaned set {column} = null where {column} in (select {column} from cleaned group by 1 having {dummy})"
    )
