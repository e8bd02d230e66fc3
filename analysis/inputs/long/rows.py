"""Which rows of a long table are trials. Programs also log instructions and a row a screen."""

from typing import NoReturn

import pandas as pd

from twodot.errors import TwodotError, name_some
from twodot.settings.analysis import AnalysisSettings
from twodot.tables import Table, column_key

from ...responses import is_answered

_MAX_KINDS = 8  # a column with more values doesn't name kinds of screen
HOW_TO_KEEP_ROWS = (
    'write keep_rows = { "COLUMN" = ["VALUE", ...] } under [analysis] in the study file. List '
    "every value that your trials have in that column: all other rows are left out."
)


def chosen_rows(table: Table, settings: AnalysisSettings) -> Table:
    """The rows that the setting `keep_rows` selects."""
    for name, wanted in settings.kept_values().items():
        if (column := column_key(name)) not in table:
            raise TwodotError(
                f"{table.path} has no column '{name}', which analysis.keep_rows names. "
                f"It has {name_some(table.headers.values(), 30)}."
            )
        if not (chosen := table.codes(column).isin(wanted)).any():
            raise TwodotError(
                f"{table.path} has no row whose '{name}' is {name_some(wanted)}, as "
                "analysis.keep_rows asks. That column holds "
                f"{name_some(table.cells[column].unique(), 12)}."
            )
        table = table.rows(chosen)
    return table


def notes_on_chosen_rows(table: Table, settings: AnalysisSettings) -> list[str]:
    """Name the values that `keep_rows` leaves out, so that a forgotten one is seen."""
    notes = []
    for name, wanted in settings.kept_values().items():
        column = column_key(name)
        if others := sorted(set(table.cells[column][~table.codes(column).isin(wanted)]) - {""}):
            notes.append(
                f"keep_rows left out the rows whose '{name}' is {name_some(others, 12)}. "
                "Check that none of them is a trial."
            )
    return notes


def unanswered_screens(rows: pd.DataFrame) -> pd.Series:
    """The rows without an answer that are other screens of a trial, such as its fixation."""
    answered = is_answered(rows)
    # A fixation cross is logged as the "image" of trials of every kind, and is never answered.
    by_image = rows.groupby(["participant", "image"])["condition"]
    in_vain = ~answered.groupby(rows["image"]).transform("any")
    screens = in_vain & ((by_image.transform("nunique") > 1) | (rows["image"] == ""))
    trial = rows.groupby(["participant", "image", "condition"]).ngroup()
    has_answer, has_other = (flag.groupby(trial).transform("any") for flag in (answered, ~answered))
    if has_other[answered].mean() > 0.5:  # more than aborted trials that were given again
        screens |= ~answered & (has_answer | trial.duplicated(keep="last"))
    return screens


def refuse_answered_screens(table: Table, rows: pd.DataFrame) -> None:
    """Stop where a trial mostly has several answers in a row: only one of them is to the scene."""
    answers = rows[is_answered(rows)].drop_duplicates(
        ["participant", "image", "condition", "rt_ms"]
    )
    trial = answers.groupby(["participant", "image", "condition"]).ngroup()
    follows = trial.diff() == 0
    if follows.sum() > 0.5 * trial.nunique():
        first = int(follows.to_numpy().argmax())
        shown = list(answers.index[first - 1 : first + 1])
        problem = "each trial has several rows with a time, like these two"
        advice = f"To choose the rows of the same/different answer, {HOW_TO_KEEP_ROWS}"
        refuse_rows(table, shown, problem, advice)


def refuse_rows(table: Table, shown: list[object], problem: str, advice: str) -> NoReturn:
    """Stop, and show some rows by the columns that tell them apart."""
    # Not the columns that were split from another: the file doesn't have them.
    cells = table.cells[[key for key, name in table.headers.items() if key == column_key(name)]]
    differing = [name for name in cells if cells.loc[shown, name].nunique() > 1]
    kinds = [name for name in differing if cells[name].nunique() <= _MAX_KINDS]
    lines = [
        f"\n  row {row}: "
        + ", ".join(
            f"{table.headers[name]} = {cells.at[row, name][:30]!r}"
            for name in (kinds + [n for n in differing if n not in kinds])[:8]
        )
        for row in shown
    ]
    raise TwodotError(f"{table.path}: {problem}.{''.join(lines)}\n{advice}")
