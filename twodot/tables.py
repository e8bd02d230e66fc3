"""Tables as people save them: CSV, TSV, .xls or .xlsx, read as text and converted on request."""

import csv
import io
import math
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineWorkbook

from .errors import TwodotError, name_some
from .files import write_text

MAX_BYTES = 500_000_000
HEADER_WITHIN_ROWS = 50
MISSING = ("", ".", "-", "–", "—", "n/a", "na", "nan", "none", "null", "#n/a", "undefined")
ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251"]

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_REFORMATTED = (
    "[1-9][0-9]{0,2}(?:[.,\u00a0\u202f][0-9]{3})+|[0-9](?:[.,][0-9]+)?E[+][0-9]+|#[A-Z/0]+[!?]|#N/A"
)
_PADDING = " \t\r\n\u00a0\u202f\u200b\ufeff\x1a"
# A spreadsheet runs a cell that starts like this. One more apostrophe keeps it text.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")

Rows = Iterator[tuple[int, list[str]]]


def column_key(name: str) -> str:
    """A header's name, whatever its letter case and spacing."""
    return re.sub(r"[\s\-]+", "_", name.strip()).casefold()


def _number_pattern(decimal: str) -> str:
    mark, group = (r"\.", "[, ']") if decimal == "." else (",", "[. ']")
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    return rf"[+-]?(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][+-]?[0-9]+)?"


@dataclass(frozen=True)
class Table:
    """Cells as stripped text. Columns are `column_key`s, and the index is the row in the file."""

    path: Path
    cells: pd.DataFrame
    headers: Mapping[str, str]  # key -> the name as it was written
    separator: str | None  # None for a workbook
    twice: frozenset[str] = frozenset()  # names that two unlike columns have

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
        for column in columns:
            self.column(column)

    def rows(self, chosen: "pd.Series | NDArray[np.bool_]") -> "Table":
        return replace(self, cells=self.cells[chosen])

    def with_column(self, column: str, values: pd.Series, header: str | None = None) -> "Table":
        headers = {**self.headers, column: header or self.headers[column]}
        return replace(self, cells=self.cells.assign(**{column: values}), headers=headers)

    def column(self, column: str) -> pd.Series:
        """A column's cells. Only now does it matter if another column has the same name."""
        if column in self.twice:
            raise TwodotError(
                f"{self.path} has the column '{self.headers[column]}' twice, with different "
                "values. Rename the one that should not be used."
            )
        return self.cells[column]

    def is_missing(self, column: str) -> pd.Series:
        return _by_value(self.cells[column], lambda cells: cells.str.lower().isin(MISSING))

    def text(self, column: str) -> pd.Series:
        """A column that must be filled in, such as an id."""
        values = self.column(column)
        if (empty := values == "").any():
            self.fail(
                empty.idxmax(),
                column,
                "the cell is empty. Fill it in. Remove the row only if it is there by mistake.",
            )
        if (spoilt := _by_value(values, lambda cells: cells.str.fullmatch(_REFORMATTED))).any():
            row = spoilt.idxmax()
            problem = f"{values[row]!r} looks like an id that a spreadsheet has changed."
            self.fail(
                row,
                column,
                f"{problem} Copy the id from the original file, and format the column as text.",
            )
        # A program that stores numbers as floats writes all of them as 25560.0.
        return (
            values.str[:-2]
            if values.drop_duplicates().str.fullmatch("[0-9]+[.,]0").all()
            else values
        )

    def codes(self, column: str) -> pd.Series:
        """Cells in lower case, with 1.0 as 1, as a program that stores floats writes a code."""
        return _by_value(
            self.column(column),
            lambda cells: cells.str.lower().str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True),
        )

    def choices(self, column: str, spellings: Mapping[str, str]) -> pd.Series:
        """Map each cell through lower-case spellings."""
        values = self.codes(column).map(spellings).astype(str)
        if (unknown := values.isna()).any():
            row = unknown.idxmax()
            expected = name_some(spellings, 12)
            self.fail(row, column, f"{self.cells.at[row, column]!r} is not one of {expected}.")
        return values

    def numbers(self, column: str) -> pd.Series:
        """Floats, NaN where missing, with a decimal point or comma but never a guess at which."""
        values = self.column(column)[~self.is_missing(column)]
        if values.drop_duplicates().str.fullmatch("-?[0-9]{1,15}").all():
            return values.astype(float).reindex(self.cells.index)
        values = values.str.replace("[\u00a0\u202f\u2009’]", " ", regex=True).str.replace("−", "-")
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
            self.fail(
                row,
                column,
                f"{values[row]!r} is not a number, or is written differently from the column's "
                "other numbers. Correct it, or empty the cell if the value is unknown.",
            )
        if not (point.all() and comma.all()):
            return "." if point.all() else ","
        marked = values[values.str.contains("[.,]")]
        if marked.empty:
            return "."
        # Only values like 1,234 are left. Beside 850 that is a thousand, whatever else the table
        # holds; in a column of its own like, the rest of the table may tell.
        bare = values.drop(marked.index)
        written = "," if marked.str.contains(",").any() else "."
        if (
            len(bare)
            and bare.str.fullmatch("[1-9][0-9]{2}|-1|0").all()
            and bare.str.len().max() > 2
        ):
            suggested: str | None = "." if written == "," else ","
        else:
            suggested = None
        everything = pd.Series(pd.unique(self.cells.to_numpy().ravel()), dtype=str)
        point, comma = (everything.str.fullmatch(_number_pattern(mark)) for mark in ".,")
        only_point, only_comma = (point & ~comma).any(), (comma & ~point).any()
        shown = None if only_point == only_comma else "." if only_point else ","
        usual = {";": ",", ",": "."}.get(self.separator or ",", "." if written == "." else None)
        if suggested and suggested == (shown or usual):
            return suggested
        if not suggested and (shown or usual == written == "."):
            return shown or "."
        self.fail(
            marked.index[0],
            column,
            f"{marked.iloc[0]!r} could hold a decimal mark or a thousands separator. Save the "
            "table with commas between columns, a point as the decimal mark, and no thousands "
            "separators.",
        )


def _by_value(cells: pd.Series, change: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Change each distinct value once: most columns have few."""
    places, values = cells.factorize()
    return change(pd.Series(values, dtype=str)).take(places).set_axis(cells.index)


def table_of(frame: pd.DataFrame, name: str) -> Table:
    """A DataFrame, read as if it had been saved. An index that has a name is a column."""
    text = frame.to_csv(index=any(frame.index.names))
    return _assemble(Path(name), ",", _text_rows(io.StringIO(text, newline="").readlines(), ","))


def read_table(path: Path, known: Collection[str]) -> Table:
    """Read a table whose header holds some of the `known` column names.

    The header is the early row with the most of them, which settles separator and sheet too.
    """
    keys = {column_key(name) for name in known}
    found = []
    try:
        for separator, read in _readings(path):
            head = [cells for _, cells in islice(read(), HEADER_WITHIN_ROWS)]
            scores = [len(keys & set(map(column_key, cells))) for cells in head]
            if score := max(scores, default=0):
                found.append((score, scores.index(score), separator, read))
        if not found:
            raise TwodotError(
                f"{path}: no header found in the first {HEADER_WITHIN_ROWS} rows. "
                f"Expected columns such as {name_some(known, 8)}."
            )
        score, at, separator, read = max(found, key=lambda reading: reading[0])
        if separator is None and (sheets := sum(other[0] == score for other in found)) > 1:
            raise TwodotError(
                f"{path} has this table on {sheets} sheets. Save each sheet that you want to use "
                "as a file of its own."
            )
        return _assemble(path, separator, islice(read(), at, None))
    except (csv.Error, CalamineError, zipfile.BadZipFile) as error:
        raise TwodotError(
            f"{path} can't be read as a table ({error}). Look for a stray quote, or save it again."
        ) from error


def _readings(path: Path) -> Iterator[tuple[str | None, Callable[[], Rows]]]:
    """The file's rows as each sheet, or each separator, would give them."""
    too_large = f"{path} holds over {MAX_BYTES // 10**6} MB. Split it."
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TwodotError(too_large)
        data = path.read_bytes()
    except OSError as error:
        raise TwodotError(f"{path} can't be read: {error.strerror}.") from error
    # By content, not by name: Data Viewer saves text as .xls.
    if data.startswith(_WORKBOOK_MAGIC):
        if data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise TwodotError(too_large)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            yield None, partial(_sheet_rows, sheet.to_python(skip_empty_area=False))
        return
    if not data:
        raise TwodotError(f"{path} is empty. Restore it, or leave it out.")
    possible = from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)  # the likeliest first
    text = str(min(possible, key=lambda reading: reading.encoding != "utf_8", default="\0"))
    if "\0" in text[:100]:
        raise TwodotError(f"{path} is neither text nor a workbook. Save it as CSV (UTF-8).")
    lines = io.StringIO(text, newline="").readlines()
    for separator in ",\t;|":
        if separator == "," or any(separator in line for line in lines):
            yield separator, partial(_text_rows, lines, separator)


def _sheet_rows(sheet: list[list[Any]]) -> Rows:
    for number, row in enumerate(sheet, 1):
        whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in row)
        yield number, list(map(str, whole))


def _text_rows(lines: list[str], separator: str) -> Rows:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    before = 0
    for cells in reader:
        yield before + 1, cells
        before = reader.line_num


def _assemble(path: Path, separator: str | None, rows: Rows) -> Table:
    header = _plain(next(rows)[1])
    width, body = len(header), {}
    for number, written in rows:
        cells = _plain(written)
        if any(cells[width:]):
            raise TwodotError(
                f"{path}, row {number}: {len(cells)} cells, but the header has only {width}. Put "
                "quotes around any value that holds the separator, or give each column a name."
            )
        joined = "".join(cells)
        if separator and ("\n" in joined or "\r" in joined):
            _refuse_swallowed_rows(f"{path}, row {number}", cells, separator, width)
        if joined and cells != header:  # joined files repeat their header
            body[number] = (cells + [""] * width)[:width]
    frame = pd.DataFrame(list(body.values()), index=list(body), columns=range(width), dtype=str)
    columns: dict[str, pd.Series] = {}
    headers, twice = {}, set()
    for place, name in filter(itemgetter(1), enumerate(header)):
        key, values = column_key(name), frame[place]
        if (first := columns.get(key)) is not None:
            if ((first == "") | (values == "") | (first == values)).all():
                columns[key] = first.mask(first == "", values)
                continue
            twice.add(key)
            key, name = f"{key}_({place + 1})", f"{name} ({place + 1})"
        columns[key], headers[key] = values, name
    return Table(path, pd.DataFrame(columns, frame.index), headers, separator, frozenset(twice))


def _plain(written: list[str]) -> list[str]:
    """Cells without padding, and without the apostrophe that `write_table` adds."""
    cells = [cell.strip(_PADDING) for cell in written]
    if "'" not in "".join(cells):
        return cells
    return [c[1:] if c.startswith("'") and _FORMULA.match(c, 1) else c for c in cells]


def _refuse_swallowed_rows(where: str, cells: list[str], separator: str, width: int) -> None:
    """A quote that is never closed takes the rows below into its cell."""
    for cell in cells:
        lines = list(filter(None, cell.splitlines()))
        if len(lines) > 1 and cell.count(separator) >= max(2, len(lines) // 2 * (width - 1)):
            raise TwodotError(
                f"{where}: a quote opens here and is not closed, so the {len(lines) - 1} row(s) "
                "below became part of this cell. Close the quote, or remove the quotation mark."
            )


def read_own_table(path: Path, *, numbers: Collection[str] = ()) -> pd.DataFrame:
    """Read a CSV or TSV file exactly as twodot writes it, and guess nothing.

    The columns in `numbers` must be there, and become floats. All others are text.
    """
    missing = {name: ["", "n/a"] for name in numbers}
    kinds: dict[str, type] = dict.fromkeys(numbers, float)
    fix = "Restore it, or make it again."
    try:
        data = path.read_bytes()
        frame = pd.read_csv(
            io.BytesIO(data),
            sep="\t" if path.suffix == ".tsv" else ",",
            dtype=defaultdict(lambda: str, kinds),
            na_values=missing,
            keep_default_na=False,
        )
    except OSError as error:
        raise TwodotError(f"{path} can't be read: {error.strerror}. {fix}") from error
    except ValueError as error:
        raise TwodotError(f"{path} is not as twodot wrote it ({error}). {fix}") from error
    if not data.endswith(b"\n"):
        raise TwodotError(f"{path} ends in the middle of a row. {fix}")
    if lacking := [name for name in numbers if name not in frame]:
        raise TwodotError(f"{path} lacks the column(s) {name_some(lacking)}. {fix}")
    if b"'" in data:
        frame = frame.replace(f"^'(?={_FORMULA.pattern})", "", regex=True)
    return frame


def inert(value: object) -> object:
    """A cell that a spreadsheet won't run as a formula. `read_table` undoes this."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_table(path: Path, frame: pd.DataFrame) -> None:
    """Write a CSV whose text a spreadsheet shows as text. `read_table` gives the text back."""
    safe = frame.copy()
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        if any(inert(value) is not value for value in frame[column].tolist()):
            safe[column] = frame[column].map(inert)
    # Only with both in the line ending does the writer quote a cell that holds either.
    text = safe.rename(columns=inert).to_csv(index=False, lineterminator="\r\n")
    text = text.replace("\r\n", "\n")
    # Excel takes a file for UTF-8 only if it starts with a byte order mark.
    write_text(path, text, "utf-8" if text.isascii() else "utf-8-sig")
