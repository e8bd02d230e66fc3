"""Tables as people save them: CSV, TSV, .xls or .xlsx, read as text and converted on request."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NoReturn

import charset_normalizer
import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from .errors import TwodotError, name_some
from .files import write_text

MAX_BYTES = 500_000_000
HEADER_WITHIN_ROWS = 50
MISSING = ("", ".", "n/a", "na", "nan", "none", "null", "#n/a")

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# A spreadsheet runs a cell that starts like this. One more apostrophe keeps it text.
_FORMULA_START = r"'*[=+\-@\t\r]"

Rows = Iterator[tuple[int, list[str]]]


def column_key(name: str) -> str:
    """A header's name, whatever its letter case and spacing."""
    return re.sub(r"[\s\-]+", "_", name.strip()).casefold()


def _number_pattern(decimal: str) -> str:
    mark, group = (r"\.", "[, ']") if decimal == "." else (",", "[. ']")
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?"


@dataclass(frozen=True)
class Table:
    """Cells as stripped text. Columns are `column_key`s, and the index is the row in the file."""

    path: Path
    cells: pd.DataFrame
    headers: Mapping[str, str]  # key -> the name as it was written
    separator: str | None  # None for a workbook

    def __contains__(self, column: str) -> bool:
        return column in self.headers

    def fail(self, row: object, column: str, problem: str) -> NoReturn:
        raise TwodotError(f"{self.path}, row {row}, column '{self.headers[column]}': {problem}")

    def require(self, *columns: str) -> None:
        if lacking := [column for column in columns if column not in self]:
            raise TwodotError(
                f"{self.path} needs the column(s) {name_some(lacking, 12)}. "
                f"It has {name_some(self.headers.values(), 20)}."
            )

    def is_missing(self, column: str) -> pd.Series:
        return self.cells[column].str.lower().isin(MISSING)

    def text(self, column: str) -> pd.Series:
        """A column that must be filled in, such as an id."""
        values = self.cells[column]
        if (empty := values == "").any():
            self.fail(empty.idxmax(), column, "the cell is empty. Fill it in, or remove the row.")
        return values

    def choices(self, column: str, spellings: Mapping[str, str]) -> pd.Series:
        """Map each cell through lower-case spellings."""
        values = self.cells[column].str.lower().map(spellings)
        if (unknown := values.isna()).any():
            row = unknown.idxmax()
            expected = name_some(spellings, 12)
            self.fail(row, column, f"{self.cells.at[row, column]!r} is not one of {expected}.")
        return values

    def numbers(self, column: str) -> pd.Series:
        """Floats, NaN where missing, with a decimal point or comma but never a guess at which."""
        values = self.cells[column][~self.is_missing(column)]
        values = values.str.replace("[\u00a0\u202f]", " ", regex=True).str.replace("−", "-")
        decimal = self._decimal_mark(column, values)
        digits = values.str.replace("[, ']" if decimal == "." else "[. ']", "", regex=True)
        parsed = digits.str.replace(",", ".").astype(float)
        if (huge := ~np.isfinite(parsed)).any():
            self.fail(huge.idxmax(), column, "the number is too large.")
        return parsed.reindex(self.cells.index)

    def _decimal_mark(self, column: str, values: pd.Series) -> str:
        point, comma = (values.str.fullmatch(_number_pattern(mark)) for mark in ".,")
        if not point.all() and not comma.all():
            row = (point | comma).idxmin() if not (point | comma).all() else point.idxmin()
            self.fail(row, column, f"{values[row]!r} is not a number like the column's others.")
        if not (point.all() and comma.all()):
            return "." if point.all() else ","
        marked = values[values.str.contains("[.,]")]
        if marked.empty:
            return "."
        # Only values like 1,234 are left: the rest of the table may tell.
        everything = self.cells.stack()
        point, comma = (everything.str.fullmatch(_number_pattern(mark)) for mark in ".,")
        only_point, only_comma = (point & ~comma).any(), (comma & ~point).any()
        if only_point != only_comma:
            return "." if only_point else ","
        if self.separator != ";" and not marked.str.contains(",").any():
            return "."
        self.fail(
            marked.index[0],
            column,
            f"{marked.iloc[0]!r} could hold a decimal mark or a thousands separator. "
            "Save the table with commas between columns, decimal points and no separators.",
        )


def read_table(path: Path, known: Collection[str]) -> Table:
    """Read a table whose header holds some of the `known` column names.

    The header is the early row with the most of them, which settles separator and sheet too.
    """
    keys = {column_key(name) for name in known}
    best: list[tuple[str | None, list[str], Rows]] = []
    most = 0
    try:
        for separator, rows in _readings(path):
            head = list(islice(rows, HEADER_WITHIN_ROWS))
            scores = [len(keys & set(map(column_key, cells))) for _, cells in head]
            if (score := max(scores, default=0)) and score >= most:
                at = scores.index(score)
                found = (separator, head[at][1], iter([*head[at + 1 :], *rows]))
                best, most = [*best, found] if score == most else [found], score
    except (csv.Error, CalamineError) as error:
        raise TwodotError(f"{path} can't be read as a table ({error}).") from error
    if not best:
        raise TwodotError(
            f"{path}: no header found in the first {HEADER_WITHIN_ROWS} rows. "
            f"Expected columns such as {name_some(known, 8)}."
        )
    if len(best) > 1 and best[0][0] is None:
        raise TwodotError(f"{path} has this table on {len(best)} sheets. Save each as a file.")
    return _assemble(path, *max(best, key=lambda found: len(found[1])))


def _readings(path: Path) -> Iterator[tuple[str | None, Rows]]:
    """The file's rows as each sheet, or each separator, would give them."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TwodotError(f"{path} is over {MAX_BYTES // 10**6} MB. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise TwodotError(f"{path} can't be read: {error.strerror}.") from error
    # By content, not by name: Data Viewer saves text as .xls.
    if data.startswith(_WORKBOOK_MAGIC):
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            yield None, ((n, list(map(_cell_text, row))) for n, row in enumerate(sheet, 1))
        return
    text = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise TwodotError(f"{path} is neither text nor a workbook. Save it as CSV (UTF-8).")
    for separator in ",\t;|":
        yield separator, _text_rows(str(text), separator)


def _text_rows(text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, cells


def _cell_text(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _assemble(path: Path, separator: str | None, header: list[str], rows: Rows) -> Table:
    keys = [column_key(name) for name in header]
    if twice := sorted({key for key in keys if key and keys.count(key) > 1}):
        raise TwodotError(f"{path} has the column(s) {name_some(twice)} twice. Rename one.")
    body = {}
    for number, cells in rows:
        if "".join(cells[len(keys) :]).strip():
            raise TwodotError(
                f"{path}, row {number}: {len(cells)} cells under a header of {len(keys)}. "
                "Put quotes around a value that holds the separator."
            )
        if "".join(cells).strip() and cells != header:  # joined files repeat their header
            body[number] = (cells + [""] * len(keys))[: len(keys)]
    frame = pd.DataFrame(list(body.values()), index=list(body), columns=keys, dtype=str)
    frame = frame.loc[:, [bool(key) for key in keys]]
    frame = frame.apply(
        lambda c: c.str.strip().str.replace(f"^'({_FORMULA_START})", r"\1", regex=True)
    )
    headers = {key: name.strip() for key, name in zip(keys, header, strict=True) if key}
    return Table(path, frame, headers, separator)


def write_table(path: Path, frame: pd.DataFrame) -> None:
    """Write a CSV whose text a spreadsheet shows as text. `read_table` gives the text back."""

    def inert(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and re.match(_FORMULA_START, value) else value

    safe = frame.copy()
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        safe[column] = frame[column].map(inert)
    text = safe.rename(columns=inert).to_csv(index=False, lineterminator="\n")
    # Excel takes a file for UTF-8 only if it starts with a byte order mark.
    write_text(path, text, "utf-8" if text.isascii() else "utf-8-sig")
