"""A table with a row a trial or a screen, as experiment programs and spreadsheets write it."""

import re

import pandas as pd

from twodot.design import Design
from twodot.errors import TwodotError, name_some
from twodot.settings.analysis import AnalysisSettings
from twodot.tables import Table

from ...responses import complete, is_answered
from ..source import Source
from ..units import read_rt_ms
from .columns import Roles, as_one
from .conditions import has_condition, read_levels, spellings_of, with_names_split
from .details import is_our_own, read_details
from .outcomes import NO_ANSWER, flag, marks_of, read_outcomes, without_unscored
from .phases import read_phases
from .rows import (
    HOW_TO_KEEP_ROWS,
    chosen_rows,
    notes_on_chosen_rows,
    refuse_answered_screens,
    refuse_rows,
    unanswered_screens,
)

_A_TIME = r"\[?\s*(?:np\.\w+\()?[0-9.,]*[1-9]"


def read_long(whole: Table, settings: AnalysisSettings, design: Design) -> Source:
    if whole.cells.empty:
        raise TwodotError(f"{whole.path} has a header, but no trials. Leave it out.")
    roles, spellings = Roles(whole, settings.columns), spellings_of(design, settings)
    table = with_names_split(chosen_rows(whole, settings), roles, design, spellings)
    in_condition = has_condition(table, roles, spellings)
    trials = table.rows(in_condition)
    roles.find_rt(trials)

    rows = pd.DataFrame({"participant": _participants(trials, roles)})
    rows["image"] = roles.require(trials, "image", _images)
    rows = rows.assign(**read_levels(trials, roles, design, spellings))
    rows = rows.assign(phase=read_phases(trials, roles, settings), **read_details(trials, roles))
    rows["rt_ms"], unit = read_rt_ms(*_times(trials, roles), rows["participant"], settings.rt_unit)
    rows["outcome"], logged = read_outcomes(trials, roles, rows, settings)
    _refuse_trials_without_condition(table, in_condition, roles)
    rows = _only_trials(trials, rows.assign(condition=design.condition_of(rows)), roles, settings)
    if not is_our_own(whole):  # a time-out is often logged with the time that ran out
        rows["rt_ms"] = rows["rt_ms"].where(is_answered(rows))
    if "errors_logged" not in rows:
        rows["errors_logged"] = int(logged)

    responses = complete(rows, design)
    others = _other_columns(whole, roles, responses)
    used = [
        f"{role} from " + " and ".join(f"'{table.headers[name]}'" for name in names)
        for role, names in roles.used.items()
    ]
    return Source(
        whole.path,
        f"a row a trial, RTs in {unit}; {', '.join(used)}",
        responses.join(others),
        design,
        other_columns=list(others.columns),
        passed_over=len(whole.cells) - len(rows),
        notes=notes_on_chosen_rows(whole, settings),
    )


def _refuse_trials_without_condition(table: Table, in_condition: pd.Series, roles: Roles) -> None:
    """A row without a condition is no trial, unless it has a time and is otherwise like one."""
    others, trials = table.rows(~in_condition), table.rows(in_condition)
    column, marks = roles.used["image"][0], marks_of(others, roles)
    image, shown = others.cells[column], set(trials.cells[column]) - {""}
    like_a_trial = image.isin(shown) | (marks == "1") | ((marks == "0") & (image != ""))
    times = others.cells[roles.used["rt"]].apply(lambda cells: cells.str.match(_A_TIME))
    if (doubtful := like_a_trial & times.any(axis=1)).any():
        problem = (
            f"{doubtful.sum()} row(s) look like trials, but their condition is missing or unknown. "
            "Here is one, and then a usual trial"
        )
        advice = (
            "If they are trials, write their condition as the other trials have it.\n"
            f"Only if they are not, {HOW_TO_KEEP_ROWS}"
        )
        refuse_rows(table, [doubtful.idxmax(), in_condition.idxmax()], problem, advice)


def _only_trials(
    table: Table, rows: pd.DataFrame, roles: Roles, settings: AnalysisSettings
) -> pd.DataFrame:
    if is_our_own(table):
        return rows
    rows = rows[~unanswered_screens(rows)]
    if (unknown := rows["image"] == "").any():
        table.fail(unknown.idxmax(), roles.used["image"][0], "the image is missing. Fill it in.")
    if not (settings.keep_rows and settings.allow_repeats):
        refuse_answered_screens(table, rows)
    _refuse_rts_elsewhere(table, rows, roles)
    return rows.assign(outcome=without_unscored(table, roles, rows["outcome"]))


def _refuse_rts_elsewhere(table: Table, rows: pd.DataFrame, roles: Roles) -> None:
    """A row that is marked correct was answered, so its RT is somewhere."""
    untimed = table.rows(
        table.cells.index.isin(rows.index[rows["rt_ms"].isna() & (rows["phase"] == "main")])
    )
    correct = marks_of(untimed, roles) == "1"
    for column in roles.used.get("aborted", ()):
        correct &= ~flag(untimed, column)
    for column in roles.other_rts(table):
        if (found := correct & untimed.cells[column].str.match(_A_TIME)).any():
            taken = name_some(table.headers[name] for name in roles.used["rt"])
            problem = f"this correct answer has a time in this column, but none in {taken}."
            table.fail(
                found.idxmax(),
                column,
                f"{problem} Put the RTs of all same/different answers in one column.",
            )


def _times(table: Table, roles: Roles) -> tuple[Table, str]:
    """A table and its one column of RTs, in which a word such as "timeout" is no value."""
    table, column = as_one(table, roles.used["rt"], "rt"), roles.used["rt"][0]
    in_words = table.codes(column).isin(NO_ANSWER)
    return table.with_column(column, table.cells[column].mask(in_words, "")), column


def _images(table: Table, column: str) -> pd.Series:
    named = table.rows(~table.is_missing(column)).text(column)
    # macOS stores an accent apart from its letter.
    return named.str.normalize("NFC").reindex(table.cells.index, fill_value="")


def _participants(table: Table, roles: Roles) -> pd.Series:
    named = re.match(r"sub-([a-zA-Z0-9]+)_", table.path.name)
    if named and not roles.candidates(table, "participant"):
        return pd.Series(named[1], index=table.cells.index)
    # A fault in the ids is not passed over: the next column may be a slot that people share.
    for group in roles.candidates(table, "participant")[:1]:
        as_one(table, group, "participant").text(group[0])
    return roles.require(table, "participant", Table.text).str.normalize("NFC")


def _other_columns(table: Table, roles: Roles, responses: pd.DataFrame) -> pd.DataFrame:
    """The columns that no role took, renamed only where twodot has one of that name."""
    used = {name for names in roles.used.values() for name in names}
    cells = table.cells.loc[responses.index]
    ours = {*responses.columns, "condition", "correct"}
    names = {
        key: f"table_{name}" if key in ours else name
        for key, name in table.headers.items()
        if key not in used and (cells[key] != "").any()
    }
    return cells[list(names)].rename(columns=names)
