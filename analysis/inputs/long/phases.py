"""Which trials of a long table are practice."""

import re
from functools import partial

import pandas as pd

from twodot.errors import TwodotError, name_some
from twodot.settings.analysis import AnalysisSettings
from twodot.tables import Table, column_key

from .columns import Roles
from .conditions import decode
from .outcomes import flag

_PHASES = dict.fromkeys(("main", "exp", "experiment", "experimental", "test"), "main") | (
    dict.fromkeys(("practice", "prac", "pract", "practise", "training"), "practice")
)
_PRACTICE = re.compile("prac|training|warm")
_PARTS_OF_A_SESSION = ("phase", "block", "block_id", "display", "task", "part", "screen")


def read_phases(table: Table, roles: Roles, settings: AnalysisSettings) -> pd.Series:
    """Practice or main: by a column that says so, or by the name of a row's loop or screen."""
    spellings = _PHASES | settings.codes.of("phase")
    # `trial_type` names the plugin in jsPsych, and the condition in BIDS.
    held = {group[0]: set(table.codes(group[0])) for group in roles.candidates(table, "phase")}
    tells = len(held.get("phase", ())) > 1 or any(
        codes & spellings.keys() for codes in held.values()
    )
    if tells or roles.is_named("phase") or settings.codes.phase:
        return roles.require(table, "phase", partial(decode, spellings=spellings, role="phase"))

    # PsychoPy fills the columns of a loop or a routine only in the rows in which it ran.
    routines = [n for n in table.headers if n.endswith(".thisn") or n in roles.used["rt"]]
    practice = _named_practice(table, settings.practice_column)
    for name in table.headers:
        if name in ("practice", "is_practice"):
            practice |= flag(table, name)
        elif name in routines and _PRACTICE.search(name):
            practice |= _rows_of(table, name)
        elif name in _PARTS_OF_A_SESSION and name not in roles.used:
            practice |= table.cells[name].str.lower().str.match(_PRACTICE.pattern)
    if settings.practice_column is None and not practice.any():
        _refuse_short_first_routine(table, routines)
    return practice.map({True: "practice", False: "main"})


def _rows_of(table: Table, column: str) -> pd.Series:
    """Where this column is filled, or another of its routine: a time-out has keys but no RT."""
    routine = re.sub(r"\.(rt|thisn)$", ".", column)
    own = [name for name in table.headers if routine != column and name.startswith(routine)]
    return (table.cells[own or [column]] != "").any(axis=1)


def _named_practice(table: Table, name: str | None) -> pd.Series:
    if name is None or name.lower() == "none":
        return pd.Series(False, index=table.cells.index)
    if column_key(name) not in table:
        raise TwodotError(
            f"{table.path} has no column '{name}', which analysis.practice_column names. "
            f"It has {name_some(table.headers.values(), 30)}."
        )
    return _rows_of(table, column_key(name))


def _refuse_short_first_routine(table: Table, routines: list[str]) -> None:
    """It may be the practice under a default name, such as `trials` before `trials_2`."""
    rows = {name: _rows_of(table, name) for name in routines}
    for name, own in rows.items():
        longest = max(
            (other.sum() for other in rows.values() if not (own & other).any()), default=0
        )
        if own.head(1).any() and 2 * own.sum() <= longest:
            raise TwodotError(
                f"{table.path} starts with a short loop or routine, which may be the practice: "
                f"only {own.sum()} of its {len(own)} trials have '{table.headers[name]}'. If they "
                f'are practice, write practice_column = "{table.headers[name]}" under [analysis] '
                'in the study file. If they are main trials, write practice_column = "none".'
            )
