"""Which columns of a long table hold what. A value may lie in several, and is read as one."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from typing import TypeVar

import pandas as pd

from twodot.errors import TwodotError, name_some
from twodot.settings.columns import Columns
from twodot.tables import MISSING, Table, column_key

T = TypeVar("T")

# In the order tried. In the authors' logs `subj_id` is a slot that several people share, and
# `image`, `image_id` and `distance` are not what twodot means by them.
ALIASES = {
    "participant": (
        "participant", "participant_id", "recording_session_label", "participant_private_id",
        "participant_public_id", "subject", "subject_id", "subject_nr", "subj", "subj_id", "sub",
    ),
    "image": ("img_id", "image", "image_id", "img", "image_file", "image_name", "stimulus"),
    "relation": ("same_diff", "relation"),
    "distance": ("close_far", "distance"),
    "correct": ("correct", "is_correct", "accuracy", "acc", "corr"),
    "response": ("response", "rt_event_button_id", "button", "key_press", "keys", "resp", "answer"),
    "same_button": ("same_button", "same_key"),
    "aborted": ("aborted", "fixation_break", "timed_out"),
    "phase": ("phase", "trial_type"),
    "block": ("block", "block_id"),
    "order": ("order", "trial_index_", "trial_index", "trial_number", "thisrow.t"),
}  # fmt: skip

# A column of RTs has one of these words in its name. What stands around the word names the
# screen that it belongs to, as in `resp_1.rt` or `rt_block2`.
_RT = re.compile(
    r"(?P<before>.+[._])??(?:rt|response_?time|reaction_?time)"
    r"(?:_?[(\[]?(?:ms|msecs?|milliseconds|s|secs?|seconds)[)\]]?)?(?P<after>[._].+|\d+)?"
)
_FIRST_OF_LIST = r"""^\[\s*(?:u?'([^']*)'|"([^"]*)"|(?:np\.\w+\()?([^,\]\s)]*)).*$"""


def header_names(mapped: Columns) -> list[str]:
    """Names by which to recognise the header row."""
    own = [name for names in mapped.by_role().values() for name in names]
    firsts = ["participant", "image", "relation", "distance", "rt", "correct"]
    return list(dict.fromkeys([*own, *firsts, *(n for names in ALIASES.values() for n in names)]))


class Roles:
    """Finds the columns for each role, and remembers which it has used."""

    def __init__(self, table: Table, mapped: Columns) -> None:
        self.used: dict[str, list[str]] = {}
        self._named: dict[str, list[str]] = {}
        self._aliases = dict(ALIASES)
        for role, names in mapped.by_role().items():
            self._named[role] = list(map(column_key, names))
            if lacking := [name for name in names if column_key(name) not in table]:
                raise TwodotError(
                    f"{table.path} has no column '{lacking[0]}', which the setting "
                    f"analysis.columns.{role} names. "
                    f"It has {name_some(table.headers.values(), 30)}."
                )

    def is_named(self, role: str) -> bool:
        return role in self._named

    def add_alias(self, role: str, column: str) -> None:
        """Try this column too, after the usual ones."""
        self._aliases[role] = (*self._aliases.get(role, (role,)), column)

    def candidates(self, table: Table, role: str) -> list[list[str]]:
        """The groups of columns that may hold a role, the likeliest first."""
        named, beside_rt = self._named.get(role), list(self._beside_rt(table, role))
        if named and not set(named) <= set(beside_rt):
            return [named]
        taken = {name for names in self._named.values() for name in names}
        aliases = [] if named else self._aliases.get(role, (role,))
        groups = [beside_rt, *([name] for name in aliases if name in table and name not in taken)]
        return [group for group in groups if any(_filled(table, name).any() for name in group)]

    def read(self, table: Table, role: str, reader: Callable[[Table, str], T]) -> T | None:
        """Read the first candidate that makes sense. If none does, the first one's error stands."""
        errors = []
        for group in self.candidates(table, role):
            try:
                values = reader(as_one(table, group, role), group[0])
            except TwodotError as error:
                errors.append(error)
            else:
                self.used[role] = group
                return values
        if errors:
            raise errors[0]
        return None

    def require(self, table: Table, role: str, reader: Callable[[Table, str], T]) -> T:
        if (values := self.read(table, role, reader)) is None:
            raise lacks(table, role)
        return values

    def optional(self, table: Table, role: str, reader: Callable[[Table, str], T]) -> T | None:
        """As `read`, but a column that makes no sense is passed over, unless the study names it."""
        with nullcontext() if self.is_named(role) else suppress(TwodotError):
            return self.read(table, role, reader)
        return None

    def find_rt(self, trials: Table) -> list[str]:
        """The columns that together hold each trial's RT."""
        places = {name: _RT.fullmatch(name) for name in trials.headers}
        timed = {name: at for name, at in places.items() if at and _filled(trials, name).any()}
        # E-Prime logs 0 for a screen that takes no answer.
        timed = {n: at for n, at in timed.items() if (trials.cells[n] != "0").any()} or timed
        plain = [name for name, at in timed.items() if not at["before"] and not at["after"]]
        scored = [name for name in timed if _sibling(trials, name, "correct")]
        keyed = [name for name in timed if name.endswith(".rt") or re.search(r"\d", name)]
        unscored = [name for name in timed if _sibling(trials, name, "response")]
        chosen = self._named.get("rt") or plain or scored or keyed or unscored
        if not chosen:
            raise lacks(trials, "rt")
        # A screen that was copied for each block, or for the practice, fills the other rows.
        ran = pd.Series(False, index=trials.cells.index)
        for name in chosen:
            ran |= _filled(trials, name)
            if name not in plain and (keys := _sibling(trials, name, "response")):
                ran |= trials.cells[keys] != ""
        copies = [name for name in timed if not (_filled(trials, name) & ran).any()]
        self.used["rt"] = list(dict.fromkeys([*chosen, *copies]))
        return self.used["rt"]

    def other_rts(self, table: Table) -> list[str]:
        return [n for n in table.headers if _RT.fullmatch(n) and n not in self.used["rt"]]

    def _beside_rt(self, table: Table, role: str) -> Iterator[str]:
        """The accuracy or response column of each screen that gives RTs."""
        if role in ("correct", "response"):
            found = (_sibling(table, name, role) for name in self.used.get("rt", ()))
            yield from dict.fromkeys(filter(None, found))


def _sibling(table: Table, rt_column: str, role: str) -> str | None:
    if not (at := _RT.fullmatch(rt_column)):
        return None
    names = (f"{at['before'] or ''}{word}{at['after'] or ''}" for word in ALIASES[role])
    return next((name for name in names if name in table and _filled(table, name).any()), None)


def _filled(table: Table, column: str) -> pd.Series:
    return ~table.is_missing(column) & (table.cells[column] != "[]")


def as_one(table: Table, group: Sequence[str], role: str) -> Table:
    """The table with the group's values gathered in its first column. Of a list, the first."""
    gathered = _first_items(table, group[0], role)
    for column in group[1:]:
        other = _first_items(table, column, role)
        has, adds = (~values.str.lower().isin(MISSING) for values in (gathered, other))
        if (clash := has & adds & (gathered != other)).any():
            row = clash.idxmax()
            held = [f"{table.headers[n]} ({table.cells.at[row, n] or 'empty'})" for n in group]
            raise TwodotError(
                f"{table.path}, row {row}: several columns could be its '{role}': "
                f"{name_some(held, 8)}. Choose the column of the same/different answer, or one "
                f'for each block: write {role} = ["COLUMN", ...] under [analysis.columns] in the '
                "study file."
            )
        gathered = gathered.mask(adds | (gathered == ""), other)
    return table.with_column(group[0], gathered)


def _first_items(table: Table, column: str, role: str) -> pd.Series:
    values = table.column(column)
    if role not in ("rt", "response", "correct") or not values.str.startswith("[").any():
        return values
    return values.str.replace(_FIRST_OF_LIST, r"\1\2\3", regex=True)


def how_to_map(role: str) -> str:
    return f'write {role} = "COLUMN" under [analysis.columns] in the study file.'


def lacks(table: Table, role: str) -> TwodotError:
    filled = [name for key, name in table.headers.items() if _filled(table, key).any()]
    return TwodotError(
        f"{table.path} has no column for '{role}'. Its columns with values are "
        f"{name_some(filled, 30)}. If it is one of those, {how_to_map(role)} If not, add a "
        f"column '{role}'."
    )
