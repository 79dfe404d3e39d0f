"""The Python side of the kit's cleanse(): splits names and addresses into their parts."""

from collections.abc import Callable, Mapping, Sequence

from whctl.common import sql
from whctl.common.spool import spool

_LONGEST = 500

_ADDRESS_LABELS = {
    "street_number": ["AddressNumberPrefix", "AddressNumber", "AddressNumberSuffix"],
    "street": [
        *(
            f"StreetName{part}"
            for part in ("PreModifier", "PreDirectional", "PreType", "", "PostType", "PostDirectional")
        ),
        *(f"USPSBox{part}" for part in ("Type", "ID", "GroupType", "GroupID")),
    ],
    "unit": ["BuildingName", "SubaddressType", "SubaddressIdentifier", "OccupancyType", "OccupancyIdentifier"],
    "city": ["PlaceName"],
    "state": ["StateName"],
    "postcode": ["ZipCode"],
}


def split(con: sql.Connection, tables: Mapping[str, str], *, kind: str, parts: Sequence[str]) -> None:
    """Reads the table `texts`, and makes the table `parts`. A text that cannot be split gets null parts."""
    splitter = _SPLITTERS[kind]
    rows = (
        [text, *(found.get(part) or None for part in parts)]
        for (text,) in con.execute(f"from {tables['texts']}").fetchall()
        for found in [splitter(text) if len(text) <= _LONGEST else {}]
    )
    spool(con, tables["parts"], {sql.name(name): "varchar" for name in ("whole", *parts)}, rows)


def _name(text: str) -> Mapping[str, str]:
    import nameparser

    name = nameparser.parse(text)
    return {
        "title": name.title,
        "given_name": name.given,
        "middle_name": name.middle,
        "family_name": name.family,
        "name_suffix": name.suffix,
    }


def _us_address(text: str) -> Mapping[str, str]:
    import usaddress

    try:
        found, kind = usaddress.tag(text, {label: part for part, labels in _ADDRESS_LABELS.items() for label in labels})
    except usaddress.RepeatedLabelError:
        return {}
    # The library has a label for any word at all. With no street or box among them, they are guesses.
    return dict(found) if kind in ("Street Address", "PO Box") else {}


_SPLITTERS: dict[str, Callable[[str], Mapping[str, str]]] = {"name": _name, "us_address": _us_address}
