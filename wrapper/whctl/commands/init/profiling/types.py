"""Chooses each column's type, and how its values are spelled, from all of its cells."""

import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import islice

from whctl.commands.init.profiling import words
from whctl.commands.init.profiling.inventory import ColumnProfile, TableProfile
from whctl.common import sql
from whctl.common.progress import excerpt
from whctl.config.tables import Column
from whctl.config.types import data_type
from whctl.sources.files.found import DURATION
from whctl.sources.files.shapes import kind_of
from whctl.sources.values.cells import plain_value, read_cell
from whctl.sources.values.moments import read_moment
from whctl.sources.values.reading import FAULTY, MISSING, Reading

_USUAL_PLACES = 6
_MOST_PLACES = 18
_FEW_MISFITS = 3


@dataclass
class _Trial:
    """A column's distinct cells, read as one type."""

    readings: dict[str, Reading]
    """The readings of the cells that are not in the type's plain form."""
    misfits: list[str]
    values: int

    @property
    def fits(self) -> bool:
        return self.values > 0 and not self.misfits

    def conventions(self) -> list[int]:
        """Returns which of the two conventions (0, 1) can read every cell."""
        return [nth for nth in (0, 1) if all(reading[nth] for reading in self.readings.values())]


class TypeChooser:
    """Chooses the types of one source. A date or decimal convention that one column proves may decide another's."""

    def __init__(self, con: sql.Connection) -> None:
        self.con = con
        self.seen: dict[str, set[int]] = {"date_format": set(), "decimal": set()}

    def choose(self, column: ColumnProfile, cells: str, *, is_stored: bool, dots_may_group: bool) -> bool:
        """Sets the column's type from `cells`, a query for its text.

        Returns False if its convention is still undecided.
        """
        self.con.execute(f"""
            create or replace temp table distinct_cells as
            select distinct cell from ({cells}) as cells (cell) where cell is not null and not starts_with(cell, '{FAULTY}')""")
        self.column, self.is_stored = column, is_stored
        column.holds_dates = not is_stored and self._holds_dates()
        stored = column.stored_type
        holds_text = bool(re.search("char|text|clob", stored))
        if not is_stored and self._exists("cell = '\\N'"):  # as MySQL and PostgreSQL write a null
            column.spelling = {"missing": "\\N"}
        if self._is_binary():
            column.left_out = "binary data"
        elif stored == DURATION and not self._exists("not regexp_full_match(cell, '-?[0-9:.]+')"):
            column.type = data_type("double")
            column.remarks.append("would be a duration, so it is counted in days, as the spreadsheet has it")
        elif stored == "uuid" and self._try("uuid").fits:
            column.type = data_type("uuid")
        elif stored.endswith("]") or stored.startswith(("struct", "map", "json")):
            column.type = data_type(
                "json"
                if self._try("json").fits and not (stored.endswith("]") and self._exists("cell[1] = '{'"))
                else "varchar"
            )
        elif not self._exists("true"):
            guess = "timestamp" if re.search("date|time", stored) else "bigint" if "int" in stored else "varchar"
            is_amount = not is_stored and words.is_money(column.name) and not words.is_described(column.name)
            column.type = data_type(
                "decimal(18,4)" if is_amount or re.search("dec|num|real|floa|doub", stored) else guess
            )
        elif not holds_text and self._is_boolean():
            column.type = data_type("boolean")
        elif words.is_moment(column.name) and (form := self._numbered_moments()):
            column.type, column.spelling = data_type("date" if form == "%Y%m%d" else "timestamp"), {"date_format": form}
        elif not holds_text and not self._is_code() and (numbers := self._try(f"decimal(38,{_USUAL_PLACES})")).fits:
            return self._number(numbers, dots_may_group)
        elif self._exists("regexp_matches(cell, '[^0-9]')") and (moments := self._try("timestamp")).fits:
            return self._moment(moments)
        elif not is_stored and (form := self._short_years()):
            column.type = data_type("timestamp" if self._exists("contains(cell, ':')") else "date")
            column.spelling, column.remarks = {"date_format": form}, []
        elif (
            not (holds_text or words.is_fractional(column.name))
            and self._exists("contains(cell, ':')")
            and self._try("time").fits
        ):
            column.type = data_type("time")
        elif column.holds_dates:
            column.remarks = column.remarks or [
                "kept as text, since not all of its dates are in a known form (see `date_format:`)"
            ]
        return True

    def _exists(self, condition: str) -> bool:
        return bool(sql.value(self.con, f"select exists (from distinct_cells where {condition})"))

    def _holds_dates(self) -> bool:
        cells: list[tuple[str]] = self.con.execute("from distinct_cells order by hash(cell) limit 20").fetchall()
        return 2 * sum(
            kind_of(cell) == "date" and len(cell) > 5 and cell.count(":") * 3 + 2 < len(cell) for (cell,) in cells
        ) > len(cells)

    def _is_binary(self) -> bool:
        length = 200 if words.is_picture(self.column.name) else 20_000
        return self._exists(
            rf"length(cell) > {length} and regexp_matches(cell, '^(b[''\"]|\\x|[A-Za-z0-9+/]{{{length // 2 if length < 2000 else 1000}}})')"
        )

    def _numbered_moments(self) -> str | None:
        """Returns the `date_format` under which every cell, though a number, is a time in recent decades."""
        forms = {
            "%Y%m%d": r"(19|20)\d\d(0\d|1[012])[0-3]\d",
            "unix": r"(9|[12]\d)\d{8}(\.\d+)?",
            "unix_ms": r"(9|[12]\d)\d{11}",
        }
        return next(
            (form for form, pattern in forms.items() if not self._exists(f"not regexp_full_match(cell, '{pattern}')")),
            None,
        )

    def _is_boolean(self) -> bool:
        """Whether the cells can only be truth values. `NO` alone may be Norway, and `NA` Namibia."""
        if "bool" in self.column.stored_type:
            return self._try("boolean").fits
        if (
            not self._exists("length(cell) > 1")
            or self._exists("cell[1] <= '9'")
            or not (trial := self._try("boolean")).fits
        ):
            return False
        is_spelled_out = not self._exists("lower(cell) not in ('true', 'false')")
        has_both = len({reading.first for reading in trial.readings.values()}) > 1
        return is_spelled_out or (has_both and trial.values == sql.count(self.con, "distinct_cells"))

    def _short_years(self) -> str | None:
        """Returns the one `date_format` with a year of two digits that reads every cell as a day of recent decades."""
        shape = r"((\d\d?|[A-Za-z]{3})[-/. ]){2}\d\d( .*)?"
        if words.is_personal_date(self.column.name) or self._exists(f"not regexp_full_match(cell, '{shape}')"):
            return None
        mark = re.findall("[-/. ]", sql.value(self.con, "from distinct_cells"))[0]
        orders = [
            ("%d", "%m", "%y"),
            ("%m", "%d", "%y"),
            ("%d", "%b", "%y"),
            ("%b", "%d", "%y"),
            *[("%y", "%m", "%d")] * (mark == "-"),
        ]
        forms = [mark.join(order) for order in orders]
        cells, soon = self.con.execute("from distinct_cells").fetchall(), str(date.today().year + 10)
        fitting = [
            form for form in forms if all("1990" < (read_moment(cell, form).first or "") < soon for (cell,) in cells)
        ]
        return fitting[0] if len(fitting) == 1 else None

    def _is_code(self) -> bool:
        """Whether the digits are a name, which may have a letter or a leading zero next time, or whose form a number would lose."""
        name = self.column.name
        if self.is_stored and self.column.stored_type:
            return False
        is_written = not self.is_stored
        if words.is_digits_as_text(name) or (
            is_written and words.is_code(name) and not words.is_position(words.without_key_word(name))
        ):
            return not (words.is_money(name) and self._exists(r"regexp_matches(cell, '\d[.,]\d\d$')"))
        if words.is_list_of_keys(name) or (words.is_key_like(name) and self._exists("contains(cell, ',')")):
            return True
        if self._exists(r"regexp_matches(cell, '^\d+[eE]\d+$')") or (
            words.is_key_like(name) and self._exists(r"regexp_matches(cell, '\.\d*[1-9]')")
        ):
            return True
        # An amount may have a plus or leading zeros too, but then it has a fraction or a minus somewhere.
        is_amount = words.is_money(name) or self._exists(r"regexp_matches(cell, '^-\d|^[^.]*\d[.,]\d{1,2}$')")
        has_code = self._exists(r"regexp_matches(cell, '^(0\d|\+\d[\d ]{5})')")
        return (has_code and (not is_amount or words.is_key_like(name))) or self._exists(
            r"regexp_matches(cell, '^\d{19,}$')"
        )

    def _try(self, kind: str) -> _Trial:
        probe = Column(self.column.name, data_type(kind), "cell", ())
        plain = plain_value("cell", probe, "UTC")
        trial = _Trial({}, [], sql.value(self.con, f"select count({plain}) from distinct_cells"))
        odd = self.con.execute(f"select cell from distinct_cells where ({plain}) is null")
        for (cell,) in iter(odd.fetchone, None):
            reading = read_cell(cell, probe, stored=self.is_stored)
            if reading.reason:
                trial.misfits.append(cell)
                if len(trial.misfits) == 1 and re.search("century|percentage", reading.reason):
                    self.column.remarks.append(f"kept as text: {excerpt(cell)}: {reading.reason}")
                if len(trial.misfits) > _FEW_MISFITS:
                    return trial
            elif reading != MISSING:
                trial.readings[cell] = reading
                trial.values += 1
        if trial.misfits and trial.values > 10 * len(trial.misfits):
            shown = ", ".join(map(excerpt, islice(trial.misfits, _FEW_MISFITS)))
            self.column.remarks.append(
                f"would be {'a number' if probe.type.is_number else 'a ' + kind} but for {shown}"
            )
        return trial

    def _choose_convention(self, setting: str, possible: list[int], matters: bool) -> int | None:
        if len(possible) == 1:
            self.seen[setting].add(possible[0])
        elif matters:
            possible = [nth for nth in possible if self.seen[setting] == {nth}]
        return possible[0] if possible else None

    def _number(self, trial: _Trial, dots_may_group: bool) -> bool:
        column = self.column
        plain = rf"regexp_full_match(cell, '-?\d+\.\d{{1,{_USUAL_PLACES}}}0*')"
        groups = r"regexp_full_match(cell, '-?[1-9]\d{0,2}\.\d{3}')"
        possible = [nth for nth in trial.conventions() if nth == 0 or not self._exists(f"{plain} and not {groups}")]
        matters = any(r.first != r.second for r in trial.readings.values()) or (dots_may_group and self._exists(groups))
        convention = self._choose_convention("decimal", possible, matters)
        if convention is None or len({reading.unit for reading in trial.readings.values()} - {None}) > 1:
            return False
        # It is written down wherever it is known, since next month's file may not show it.
        is_known = len(possible) == 1 and (convention == 1 or self._exists("contains(cell, ',')"))
        if matters or (not self.is_stored and (is_known or self._exists(groups))):
            column.spelling = {"decimal": ".,"[convention]}
        numbers = [str(reading[convention]) for reading in trial.readings.values()]
        [(places, digits)] = self.con.execute(rf"""
            select coalesce(max(length(rtrim(split_part(cell, '.', 2), '0'))) filter ({plain} and {convention == 0}), 0),
                coalesce(max(length(split_part(cell, '.', 1))), 0)
            from distinct_cells""").fetchall()
        places = max(places, *(len(number.partition(".")[2]) for number in numbers), 0)
        has_point = self._exists("contains(cell, '.')") and convention == 0 and not words.is_key_like(column.name)
        has_comma = convention == 1 and self._exists("contains(cell, ',')")
        is_money = (
            words.is_money(column.name) and not words.is_key_like(column.name) and "int" not in column.stored_type
        )
        is_fractional = (
            words.is_fractional(column.name) and "int" not in column.stored_type and not words.is_key_like(column.name)
        )
        declared = re.fullmatch(r"(?:decimal|numeric) ?\( ?(\d+), ?(\d+) ?\)", column.stored_type)
        is_float = bool(re.search("real|floa|doub", column.stored_type))
        if declared and int(declared[2]) and places <= int(declared[2]) and digits + int(declared[2]) <= 39:
            column.type = data_type(
                f"decimal({min(38, max(int(declared[1]), digits + int(declared[2])))},{declared[2]})"
            )
        elif places > _USUAL_PLACES or digits > 30:
            is_measured = is_float or (
                places > 12 and all(Decimal(repr(float(number))) == Decimal(number) for number in numbers)
            )
            fits = places <= _MOST_PLACES and digits <= 38 - _MOST_PLACES
            column.type = data_type("double" if is_measured else f"decimal(38,{_MOST_PLACES})" if fits else "varchar")
        elif places or is_money or is_fractional or (has_point and not self.is_stored) or is_float or has_comma:
            scale = max(4, places + 2 + places % 2)  # room for finer values than have been seen
            column.type = data_type(f"decimal({18 if digits + scale < 16 else 38},{scale})")
        else:
            column.type = data_type(
                "bigint" if digits < 19 or not self._exists("try_cast(cell as bigint) is null") else "hugeint"
            )
        return True

    def _moment(self, trial: _Trial) -> bool:
        column = self.column
        in_doubt = next((cell for cell, reading in trial.readings.items() if reading.first != reading.second), None)
        convention = self._choose_convention("date_format", trial.conventions(), bool(in_doubt))
        if convention is None:
            return False
        if in_doubt:
            mark = re.findall("[-/.]", in_doubt)[0]
            column.spelling = {"date_format": mark.join([("%d", "%m"), ("%m", "%d")][convention]) + f"{mark}%Y"}
        is_day = "time" not in column.stored_type and not self._exists("contains(cell, ':')")
        column.type = data_type("date" if is_day and not words.is_stamp(column.name) else "timestamp")
        return True


def leave_room_for_fractions(table: TableProfile) -> None:
    """Makes a decimal of each quantity in a file that merely happens to be whole so far."""
    for column in table.kept if table.files else ():
        name = column.name
        is_named_whole = (
            words.is_whole(name) or words.is_key_like(name) or words.is_position(name) or words.is_not_a_quantity(name)
        )
        is_flag = {column.least, column.greatest} == {"0", "1"}
        if column.type.sql == "bigint" and not (
            column.stored_type or column in table.linked or is_named_whole or is_flag
        ):
            column.type = data_type(f"decimal({18 if len(column.greatest or '') < 12 else 38},4)")
