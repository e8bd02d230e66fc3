"""Seconds or milliseconds? A person's typical RT fits only one of them."""

import re

import pandas as pd

from twodot.errors import TwodotError
from twodot.tables import Table

MEDIAN_RANGE = {"s": (0.1, 20), "ms": (100, 20_000)}
_USUAL_WITHIN = 4  # a factor, either way, from the median
_STRAY_SHARE = 0.05  # of one participant's RTs; fewer may be true anticipations
_STRAY_COUNT = 3


def read_rt_ms(
    table: Table, column: str, participants: pd.Series, setting: str
) -> tuple[pd.Series, str]:
    """RTs in ms, NaN where there is none, and the unit that the table has them in."""
    values = table.numbers(column)
    values = values.where(values > 0)  # logs write 0 or -1 for "no response"
    if values.isna().all():
        return values, "ms"
    unit = _unit(table, column, float(values.median()), setting)
    # Someone's RTs are in the other unit if many would be usual ones in that unit.
    usual = values.median() * (1 / 1000 if unit == "ms" else 1000)
    stray = values.between(usual / _USUAL_WITHIN, usual * _USUAL_WITHIN)
    strays, total = stray.groupby(participants).sum(), values.groupby(participants).count()
    many = (strays >= total.clip(1, _STRAY_COUNT)) & (strays > _STRAY_SHARE * total)
    if many.any():
        row = (stray & participants.map(many)).idxmax()
        problem = (
            f"{table.cells.at[row, column]} doesn't look like an RT in {unit}, the unit of the "
            "column's other values."
        )
        table.fail(
            row,
            column,
            f"{problem} Convert all RTs to one unit, and write them without thousands separators.",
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
        unit = fitting[0]
        teller = "the column's name" if setting == "auto" else "the setting analysis.rt_unit"
        raise TwodotError(
            f"{where}, which looks like {unit}, but {teller} says {stated}. If the RTs are in "
            f'{unit}, set rt_unit = "{unit}" under [analysis] in the study file.'
        )
    raise TwodotError(
        f"{where}, which is not a usual RT in seconds or in milliseconds. If the column is in "
        "another unit, such as frames or microseconds, or doesn't count from the scene's onset, "
        f"convert it to milliseconds from that onset. Only if responses really took {median:g} s "
        f'or {median:g} ms, set rt_unit = "s" or "ms" under [analysis] in the study file.'
    )


def _unit_in_name(column: str) -> str | None:
    if re.search(r"[_.(\[](ms|msecs?|milliseconds)[)\]]?$", column):
        return "ms"
    return "s" if re.search(r"[_.(\[](s|secs?|seconds)[)\]]?$", column) else None
