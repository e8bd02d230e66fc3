"""Whether each response of a long table was correct, from whatever the table logs."""

from collections.abc import Mapping

import pandas as pd

from twodot.conditions import RELATION_SPELLINGS
from twodot.errors import TwodotError
from twodot.formats.dataset import Outcome
from twodot.settings.analysis import AnalysisSettings
from twodot.tables import Table

from ..responses import NO_RESPONSE, OUTCOMES
from .columns import how_to_map

_YES = ("1", "true", "yes", "y", "wahr", "vrai")
_NO = ("0", "false", "no", "n", "falsch", "faux")
FLAGS = dict.fromkeys(_YES, "1") | dict.fromkeys(_NO, "0")
_ACCURACY = FLAGS | {"correct": "1", "incorrect": "0", "error": "0", "wrong": "0"}
_OUTCOMES = {name: name for name in OUTCOMES} | {"incorrect": "error", "aborted": NO_RESPONSE}


def decode(
    table: Table, column: str, spellings: Mapping[str, str], own: Mapping[str, str], role: str
) -> pd.Series:
    """A column's values by the usual spellings, and by the user's own codes."""
    try:
        return table.choices(column, {**spellings, **{k.lower(): v for k, v in own.items()}})
    except TwodotError as error:
        cure = f"Mend the cell, or explain the code in the study file: [analysis.codes] {role}."
        raise TwodotError(f"{error} {cure}") from error


def flag(table: Table, column: str) -> pd.Series:
    """True where a yes/no column says yes."""
    filled = table.rows(~table.is_missing(column))
    return filled.choices(column, FLAGS).reindex(table.cells.index) == "1"


def read_outcomes(
    table: Table,
    columns: Mapping[str, str],
    relation: pd.Series,
    timed: pd.Series,
    settings: AnalysisSettings,
) -> tuple[pd.Series, bool]:
    """Each row's outcome, and whether the table can tell errors at all."""
    if "outcome" in columns:
        outcome = table.choices(columns["outcome"], _OUTCOMES)
        answered = outcome.isin([Outcome.CORRECT, Outcome.ERROR])
        return outcome.mask(answered & ~timed, NO_RESPONSE), True
    if "aborted" in columns:
        timed = timed & ~flag(table, columns["aborted"])
    correct = _correct(table.rows(timed), columns, relation[timed], settings)
    logged = correct is not None
    if correct is None:
        correct = timed[timed]
    named = correct.map({True: str(Outcome.CORRECT), False: str(Outcome.ERROR)})
    return named.astype(str).reindex(table.cells.index).fillna(NO_RESPONSE), logged


def _correct(
    table: Table, columns: Mapping[str, str], relation: pd.Series, settings: AnalysisSettings
) -> pd.Series | None:
    """True or False for the rows with a valid answer; None if only correct ones were saved."""
    answers = _answers(table, columns, settings) if "response" in columns else None
    by_answer = None if answers is None else answers == relation[answers.index]
    if "correct" in columns:
        column = columns["correct"]
        correct = table.rows(~table.is_missing(column)).choices(column, _ACCURACY) == "1"
        if by_answer is not None:
            both = correct.index.intersection(by_answer.index)
            if (differs := correct[both] != by_answer[both]).any():
                problem = "this contradicts the row's response and relation. Mend one of them."
                table.fail(differs.idxmax(), column, problem)
        return correct
    if by_answer is None and not settings.all_correct:
        raise TwodotError(
            f"{table.path} doesn't say which responses were correct. {how_to_map('correct')} "
            "If it holds only correct ones, set all_correct = true under [analysis]."
        )
    return by_answer


def _answers(
    table: Table, columns: Mapping[str, str], settings: AnalysisSettings
) -> pd.Series | None:
    """Same or different, for the rows with a valid answer; None for keys that needn't be known."""
    column = columns["response"]
    table = table.rows(~table.is_missing(column))
    pressed = table.codes(column)
    in_words = pressed.isin(list(RELATION_SPELLINGS)).all()
    if "same_button" in columns and not in_words:
        table.text(columns["same_button"])
        same = table.codes(columns["same_button"])
        if len(pressed) and not pressed.isin(same).any():
            problem = f"no response equals a value of '{table.headers[columns['same_button']]}'."
            table.fail(pressed.index[0], column, f"{problem} Spell the buttons alike in both.")
        others = pressed[pressed != same]
        # A participant's "different" is their most used other button; a third one is no answer.
        different = others.groupby(same).transform(lambda keys: keys.mode()[0])
        valid = (pressed == same) | (pressed == different.reindex(pressed.index))
        return (pressed == same).map({True: "same", False: "different"})[valid]
    if "correct" in columns and not in_words and not settings.codes.response:
        return None
    return decode(table, column, RELATION_SPELLINGS, settings.codes.response, "response")
