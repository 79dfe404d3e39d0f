"""Opens an xlsx workbook.

It uses openpyxl, since the faster readers turn an error cell such as #DIV/0! into a blank.
"""

import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils import range_boundaries
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.datetime import MAC_EPOCH
from openpyxl.xml.constants import ARC_STYLE, REL_NS, SHEET_MAIN_NS

from whctl.common.errors import SourceError
from whctl.sources.files import limits
from whctl.sources.files.workbooks.sheets import LEAP_DAY_OF_1900, Cell, MergedDown, Sheet, error_cell

_LAST_ROW = 1_048_576
# openpyxl checks little, so a damaged workbook surfaces as any of these.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, SyntaxError, RuntimeError)
_DAMAGE_IN_CELLS = (LookupError, ValueError, TypeError, AttributeError, OverflowError)
_STRICT_NAMES = {
    b"http://purl.oclc.org/ooxml/spreadsheetml/main": SHEET_MAIN_NS.encode(),
    b"http://purl.oclc.org/ooxml/officeDocument/relationships": REL_NS.encode(),
    b' conformance="strict"': b"",
}


@contextmanager
def opened(path: Path) -> Iterator[list[Sheet]]:
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file, _Package(file) as package:
            limits.check_unpacked(sum(member.file_size for member in package.infolist()), path.stat().st_size)
            # These are the steps of `load_workbook` that cells depend on. The others fail on details such as a bad date of creation.
            reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
            reader.archive = package
            reader.read_manifest()
            reader.read_strings()
            reader.read_workbook()
            apply_stylesheet(package, reader.wb)
            reader.read_worksheets()
            yield [_Sheet(sheet) for sheet in reader.wb.worksheets]
    except (*_DAMAGE, *_DAMAGE_IN_CELLS) as error:
        raise SourceError(
            f"it is damaged, cut short, password-protected or not an xlsx workbook ({error}). Save it again as xlsx."
        ) from None


class _Package(zipfile.ZipFile):
    """Shows openpyxl a workbook that it can read: not Strict Open XML, and with no styles but the number formats."""

    def open(self, name: Any, *arguments: Any, **options: Any) -> IO[bytes]:
        member = super().open(name, *arguments, **options)
        if isinstance(member, zipfile.ZipExtFile) and b"//purl.oclc.org/ooxml/" in member.peek(4096):
            with member:
                content = member.read()
            for strict, transitional in _STRICT_NAMES.items():
                content = content.replace(strict, transitional)
            member = io.BytesIO(content)
        return io.BytesIO(_number_formats(member)) if name == ARC_STYLE else member


def _number_formats(stylesheet: IO[bytes]) -> bytes:
    """Returns a stylesheet without its fonts, fills and the like, in which openpyxl refuses much that spreadsheets accept."""
    with stylesheet:
        given = ElementTree.parse(stylesheet)
    kept = ElementTree.Element("styleSheet")
    for group, tag, attributes in [("numFmts", "numFmt", ("numFmtId", "formatCode")), ("cellXfs", "xf", ("numFmtId",))]:
        parent = ElementTree.SubElement(kept, group)
        for found in given.iterfind(f"{{*}}{group}//{{*}}{tag}"):
            ElementTree.SubElement(parent, tag, {name: found.get(name) or "0" for name in attributes})
    return bytes(ElementTree.tostring(kept))


@dataclass
class _Survey:
    """The cells that openpyxl's streaming reader would silently misread, by (row, column)."""

    uncalculated: set[tuple[int, int]] = field(default_factory=set)
    day_60: set[tuple[int, int]] = field(default_factory=set)
    merged_down: MergedDown = field(default_factory=dict)


def _survey(sheet: Any) -> _Survey:
    survey = _Survey()
    with sheet._get_source() as xml:
        for _, element in ElementTree.iterparse(xml):
            tag = element.tag.rpartition("}")[2]
            if tag == "c" and (address := element.get("r")):
                value = element.findtext("{*}v") or ""
                if not value and element.get("t", "n") == "n" and element.find("{*}f") is not None:
                    survey.uncalculated.add(coordinate_to_tuple(address))
                elif value.partition(".")[0] == "60" and element.get("t", "n") == "n":
                    survey.day_60.add(coordinate_to_tuple(address))
            elif tag == "mergeCell":
                left, top, _, bottom = range_boundaries(element.attrib["ref"])
                if left and top and bottom and bottom > top:
                    survey.merged_down.setdefault(top, []).append((left, bottom))
            elif tag == "row":
                element.clear()
    return survey


class _Sheet(Sheet):
    def __init__(self, sheet: Any) -> None:
        self.sheet, self.title, self.is_visible = sheet, sheet.title, sheet.sheet_state == "visible"
        self.date_system = "excel1904" if sheet.parent.epoch == MAC_EPOCH else "excel1900"

    @cached_property
    def survey(self) -> _Survey:
        return _survey(self.sheet)

    def merged_down(self) -> MergedDown:
        return self.survey.merged_down

    def cells(self, *, exact: bool) -> Iterator[list[Cell]]:
        survey = self.survey if exact else _Survey()
        self.sheet.reset_dimensions()  # some programs record them wrongly
        for line, stored in enumerate(self.sheet.iter_rows(), 1):
            if line > _LAST_ROW:
                raise ValueError("more rows than a sheet can have")
            yield [_cell(cell, (line, column), survey) for column, cell in enumerate(stored, 1)]


def _cell(stored: Any, address: tuple[int, int], survey: _Survey) -> Cell:
    if address in survey.uncalculated:
        return Cell("=", fault="a formula that was never calculated: open the workbook and save it")
    if stored.data_type == "e":
        return error_cell(stored.value)
    if address in survey.day_60 and isinstance(stored.value, datetime) and stored.value.year == 1900:
        return LEAP_DAY_OF_1900  # which openpyxl reads as the 28th
    return Cell(stored.value, _number_format(stored) if stored.data_type == "n" and stored.value is not None else "")


def _number_format(stored: Any) -> str:
    try:
        return str(stored.number_format)
    except IndexError:  # it names a style or a format that the workbook lacks
        return ""
