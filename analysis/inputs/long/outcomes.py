"""Whether each response of a long table was correct, from whatever the table logs."""

from contextlib import nullcontext, suppress
from functools import partial

import pandas as pd

from twodot.design import Design
from twodot.errors import TwodotError, name_some
from twodot.formats.dataset import Outcome
from twodot.settings.analysis import AnalysisSettings
from twodot.tables import MISSING, Table

from ...responses import NO_RESPONSE, OUTCOMES
from .columns import Roles, as_one, how_to_map
from .conditions import decode

_YES = ("1", "true", "yes", "y", "wahr", "vrai")
_NO = ("0", "false", "no", "n", "falsch", "faux")
FLAGS = dict.fromkeys(_YES, "1") | dict.fromkeys(_NO, "0")
ACCURACY = FLAGS | {"correct": "1", "incorrect": "0", "error": "0", "wrong": "0"}
_OUTCOMES = {name: name for name in OUTCOMES} | {"incorrect": "error", "aborted": NO_RESPONSE}
_IN_WORDS = Design().spellings("relation")
NO_ANSWER = (*MISSING, "-1", "timeout", "timed out", "no response", NO_RESPONSE)
_OPPOSITE = {"same": "different", "different": "same"}
_UNMARKED = -1
UNSCORED = "unscored"  # a time without an accuracy, until the trials' rows are known
_MIN_TO_TELL_SWAPPED = 8  # answers
_MIN_LIKELY_ACCURACY = 0.65


def flag(table: Table, column: str) -> pd.Series:
    """True where a yes/no column says yes."""
    filled = table.rows(~table.is_missing(column))
    return filled.choices(column, FLAGS).reindex(table.cells.index) == "1"


def read_outcomes(
    table: Table, roles: Roles, rows: pd.DataFrame, settings: AnalysisSettings
) -> tuple[pd.Series, bool]:
    """Each row's outcome, and whether the table can tell errors at all."""
    timed = rows["rt_ms"].notna()
    if not roles.is_named("correct") and not roles.is_named("response"):
        outcome = roles.optional(table, "outcome", partial(Table.choices, spellings=_OUTCOMES))
        if outcome is not None:
            answered = outcome.isin([Outcome.CORRECT, Outcome.ERROR])
            return outcome.mask(answered & ~timed, NO_RESPONSE), True
    if (aborted := roles.read(table, "aborted", flag)) is not None:
        timed &= ~aborted
    correct, logged = _correct(table.rows(timed), roles, rows[timed], settings)
    named = correct.dropna().map(
        {1: str(Outcome.CORRECT), 0: str(Outcome.ERROR), _UNMARKED: UNSCORED}
    )
    return named.astype(str).reindex(rows.index).fillna(NO_RESPONSE), logged


def without_unscored(table: Table, roles: Roles, outcomes: pd.Series) -> pd.Series:
    """An empty accuracy marks an aborted trial, unless it may be how the table marks errors."""
    if (unscored := outcomes == UNSCORED).any() and not (outcomes == Outcome.ERROR).any():
        problem = "this row has an RT, but no accuracy, and no row is marked wrong."
        fix = "Write 0 for each error, and mark aborted trials in a column 'aborted'."
        table.fail(unscored.idxmax(), roles.used["correct"][0], f"{problem} {fix}")
    return outcomes.mask(unscored, NO_RESPONSE)


def marks_of(table: Table, roles: Roles) -> pd.Series:
    """ "1", "0" or "" for each row, whatever else its accuracy columns hold."""
    marks = pd.Series("", index=table.cells.index)
    for column in roles.used.get("correct", ()):
        found = as_one(table, [column], "correct").codes(column).map(ACCURACY)
        marks = marks.mask(found.notna(), found)
    return marks


def _correct(
    table: Table, roles: Roles, rows: pd.DataFrame, settings: AnalysisSettings
) -> tuple[pd.Series, bool]:
    """1 or 0 for a valid answer, otherwise NaN; and False if only correct ones were saved."""
    if rows.empty:
        return pd.Series(dtype=float), True
    marked, unusable = None, None
    try:
        marked = roles.read(table, "correct", _marks)
    except TwodotError as error:  # such as the correct key, which a response column makes needless
        if roles.is_named("correct") or not roles.candidates(table, "response"):
            raise
        unusable = error
    keys = _keys(table, roles, marked, settings)
    if keys is not None and _is_answer_key(keys, roles, rows, marked):
        keys = None
    answers = None
    # With an accuracy, what the keys meant is only a second opinion, unless the study says it.
    needed = marked is None or settings.codes.response or roles.is_named("same_button")
    if keys is not None:
        with nullcontext() if needed else suppress(TwodotError):
            answers = _answers(table, roles, keys.dropna(), settings)
    if answers is not None:
        correct = (answers == rows["relation"][answers.index]).astype(float).reindex(rows.index)
        if marked is None:
            _refuse_swapped_keys(table, correct, rows, settings)
        elif (differs := ((marked - correct).abs() == 1) & ~_several_presses(table, roles)).any():
            problem = (
                "this accuracy contradicts the row's response and relation. Check which key meant "
                '"same" for this participant, and how the accuracy was worked out.'
            )
            table.fail(differs.idxmax(), roles.used["correct"][0], problem)
        return correct, True
    if marked is not None:
        return _by_marks(table, roles, rows, marked, keys), True
    if unusable or not settings.all_correct:
        raise unusable or _accuracy_unknown(table, roles, keys)
    if keys is not None:
        _refuse_errors_among_correct(table, roles, rows, keys)
        rows = rows[keys.notna()]
    return pd.Series(1.0, index=rows.index), False


def _marks(table: Table, column: str) -> pd.Series:
    filled = table.rows(~table.is_missing(column))
    return filled.choices(column, ACCURACY).astype(float).reindex(table.cells.index)


def _keys(
    table: Table, roles: Roles, marked: pd.Series | None, settings: AnalysisSettings
) -> pd.Series | None:
    """What was pressed, or NaN for nothing. A key such as "." counts once it is known as one."""
    if (keys := roles.optional(table, "response", Table.codes)) is None:
        return None
    known = set(settings.codes.of("response"))
    if marked is not None:
        known |= set(keys[marked == 1])
    if (same := roles.optional(table, "same_button", Table.codes)) is not None:
        known |= set(same) - {""}
    return keys.mask(keys.isin(set(NO_ANSWER) - known))


def _is_answer_key(
    keys: pd.Series, roles: Roles, rows: pd.DataFrame, marked: pd.Series | None
) -> bool:
    """Whether a column such as `answer` holds what was right, and not what was pressed."""
    doubted = roles.used["response"] == ["answer"] if marked is None else (marked == 0).any()
    always_right = (keys.map(_IN_WORDS) == rows["relation"]).all()
    return bool(doubted and always_right and not roles.is_named("response"))


def _answers(
    table: Table, roles: Roles, keys: pd.Series, settings: AnalysisSettings
) -> pd.Series | None:
    """Same or different for each valid answer; None if nothing says what the keys meant."""
    table, column = table.rows(table.cells.index.isin(keys.index)), roles.used["response"][0]
    if keys.isin(list(_IN_WORDS)).all():
        return keys.map(_IN_WORDS)
    if (same := roles.read(table, "same_button", _filled_codes)) is not None:
        if not keys.isin(same).any():
            named = table.headers[roles.used["same_button"][0]]
            problem = (
                f"no response equals a value of '{named}'. Use the same names for the buttons in "
                "both columns."
            )
            table.fail(keys.index[0], column, problem)
        # "Different" is a button that means "same" to others, or else the most used other one.
        others = keys[keys != same]
        usual = others.groupby(same).transform(lambda pressed: pressed.mode()[0])
        valid = keys.isin(same) | (keys == usual.reindex(keys.index))
        return (keys == same).map({True: "same", False: "different"})[valid]
    if not (own := settings.codes.of("response")):
        return None
    return decode(table.with_column(column, keys), column, _IN_WORDS | own, "response")


def _filled_codes(table: Table, column: str) -> pd.Series:
    table.text(column)
    return table.codes(column)


def _several_presses(table: Table, roles: Roles) -> pd.Series:
    listed = table.cells[roles.used["response"]].apply(lambda cells: cells.str.match(r"\[.+,.+\]"))
    return listed.any(axis=1)


def _by_marks(
    table: Table, roles: Roles, rows: pd.DataFrame, marked: pd.Series, keys: pd.Series | None
) -> pd.Series:
    marked = marked.fillna(_UNMARKED)
    if keys is None:
        return marked
    # PsychoPy marks any list of presses wrong. The first counts, and means what it does elsewhere.
    several = _several_presses(table, roles)
    meant = rows["relation"].where(marked == 1, rows["relation"].map(_OPPOSITE))
    meanings = meant.where((marked != _UNMARKED) & ~several).groupby([rows["participant"], keys])
    sure = several & (meanings.transform("nunique") == 1)
    by_key = (meanings.transform("first") == rows["relation"]).astype(float)
    return marked.mask(sure, by_key).where(keys.notna())


def _refuse_swapped_keys(
    table: Table, correct: pd.Series, rows: pd.DataFrame, settings: AnalysisSettings
) -> None:
    """One table of codes is wrong for half the people, where hands were counterbalanced."""
    people = correct.groupby(rows["participant"]).agg(["mean", "count"])
    swapped = people[(people["mean"] < 0.25) & (people["count"] >= _MIN_TO_TELL_SWAPPED)].index
    if settings.codes.response and (
        names := sorted(set(swapped) - set(settings.exclude_participants))
    ):
        raise TwodotError(
            f"{table.path}: with analysis.codes.response, over 75% of the answers of "
            f"{name_some(names)} are wrong, so the keys probably meant the opposite for them. Add "
            "a column 'same_button' with each participant's key for \"same\", and remove those "
            "codes."
        )


def _refuse_errors_among_correct(
    table: Table, roles: Roles, rows: pd.DataFrame, keys: pd.Series
) -> None:
    """With only correct answers, a key goes with one relation until the hands are changed."""
    stretch = [rows[name] for name in ("participant", "session", "block") if name in rows]
    relations = rows["relation"].groupby([*stretch, keys], dropna=False).transform("nunique")
    if (mixed := (relations > 1) & keys.notna() & (keys.nunique() > 1)).any():
        problem = "one participant pressed this key for both relations, so the table holds errors."
        table.fail(mixed.idxmax(), roles.used["response"][0], f"{problem} {_WHAT_KEYS_MEANT}")


_WHAT_KEYS_MEANT = (
    "Say what the keys meant: add a column 'same_button' with each participant's key for "
    '"same". If everyone had the same keys, you can instead write response = { KEY = "same", '
    'OTHER_KEY = "different" } under [analysis.codes] in the study file.'
)


def _accuracy_unknown(table: Table, roles: Roles, keys: pd.Series | None) -> TwodotError:
    candidates = [name for key, name in table.headers.items() if _may_be_accuracy(table, key)]
    perhaps = f" (perhaps {name_some(candidates)})" if candidates else ""
    lines = [
        f"{table.path} doesn't say which responses were correct.",
        f"If a column has 1 for a correct response and 0 for an error{perhaps}, name it: "
        f"{how_to_map('correct')}",
    ]
    if keys is not None:
        lines.append(f"Its responses are {name_some(keys.dropna().unique())}. {_WHAT_KEYS_MEANT}")
    lines.append(
        "Only if the table holds no errors at all, set all_correct = true under [analysis]."
    )
    return TwodotError("\n  ".join(lines))


def _may_be_accuracy(table: Table, column: str) -> bool:
    """Mostly 1, unlike a column that marks errors, or one that holds the relation or the key."""
    marks = table.cells[column].str.lower().map(ACCURACY)
    return bool(marks.notna().all() and _MIN_LIKELY_ACCURACY < (marks == "1").mean() < 1)
