"""Seconds or milliseconds? A person's typical RT fits only one of them."""

import re
from dataclasses import replace

import pandas as pd

from twodot.errors import TwodotError
from twodot.tables import Table

MEDIAN_RANGE = {"s": (0.1, 20), "ms": (100, 20_000)}
_OTHER_UNIT_BELOW_MS = 20
_OTHER_UNIT_ABOVE_S = 100
_STRAY_SHARE = 0.05  # of one participant's RTs; fewer may be true anticipations
_STRAY_COUNT = 3


def read_rt_ms(
    table: Table, column: str, participants: pd.Series, setting: str
) -> tuple[pd.Series, str]:
    """RTs in ms, NaN where there is none, and the unit that the table has them in."""
    # PsychoPy lists all presses when asked to; the first is the response.
    if (written := table.cells[column]).str.startswith("[").any():
        written = written.str.replace(r"^\[\s*([^,\s\]]*).*\]$", r"\1", regex=True)
        table = replace(table, cells=table.cells.assign(**{column: written}))
    values = table.numbers(column)
    values = values.where(values > 0)  # logs write 0 or -1 for "no response"
    if values.isna().all():
        return values, "ms"
    unit = _unit(table, column, float(values.median()), setting)
    stray = values < _OTHER_UNIT_BELOW_MS if unit == "ms" else values > _OTHER_UNIT_ABOVE_S
    if stray.any():
        # With the unit stated, someone who pressed before they saw is no longer in doubt.
        allowed = _STRAY_SHARE if setting == "auto" else 0.5
        strays, total = stray.groupby(participants).sum(), values.groupby(participants).count()
        many = (strays >= total.clip(1, _STRAY_COUNT)) & (strays > allowed * total)
        if many.any():
            row = (stray & participants.map(many)).idxmax()
            table.fail(
                row,
                column,
                f"{written[row]} is no RT in {unit}, as the column's others are. Give all RTs in "
                "one unit, without thousands separators. If it truly is, set "
                f'rt_unit = "{unit}" under [analysis] in the study file.',
            )
    return (values * 1000).round(6) if unit == "s" else values, unit


def _unit(table: Table, column: str, median: float, setting: str) -> str:
    stated = setting if setting != "auto" else _unit_in_name(column)
    fitting = [unit for unit, (low, high) in MEDIAN_RANGE.items() if low <= median <= high]
    if fitting and stated in (None, fitting[0]):
        return fitting[0]
    if not fitting and setting != "auto" and median > MEDIAN_RANGE[setting][0] / 2:
        return setting
    where = f"{table.path}, column '{table.headers[column]}': the median RT is {median:g}"
    if fitting:
        teller = "the column's name" if setting == "auto" else "the setting analysis.rt_unit"
        raise TwodotError(
            f"{where}, which must be in {fitting[0]}, but {teller} says {stated}. Correct that."
        )
    raise TwodotError(
        f"{where}, which is no usual RT in seconds or in milliseconds. Check the column; if it is "
        'right, set rt_unit = "s" or "ms" under [analysis] in the study file.'
    )


def _unit_in_name(column: str) -> str | None:
    if re.search(r"[_.(\[](ms|msecs?|milliseconds)[)\]]?$", column):
        return "ms"
    return "s" if re.search(r"[_.(\[](s|secs?|seconds)[)\]]?$", column) else None
