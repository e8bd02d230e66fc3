"""participants.tsv, and who has withdrawn."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from ...design import Design
from ...errors import TwodotError, name_some
from ...files import read_json
from ...tables import Table, read_table
from .columns import MISSING, PARTICIPANT_COLUMNS, STATUSES
from .layout import (
    MANIFEST_FOLDER,
    PARTICIPANTS,
    SessionFiles,
    participants_on_disk,
    restore_advice,
    sessions_on_disk,
)

Person = dict[str, str]  # a row's cells

# A file each: copying an older folder over this one can't take a withdrawal back.
WITHDRAWN = f"{MANIFEST_FOLDER}/withdrawn"
FORMAT_1_WITHDRAWN = f"{MANIFEST_FOLDER}/withdrawn.json"


def withdrawal_mark(files: SessionFiles) -> str:
    """A file's name. It ignores letter case, as folders do on Windows and macOS."""
    return hashlib.sha256(files.label.lower().encode()).hexdigest()[:16] + ".txt"


class Withdrawals:
    """The participants, and single sessions, that have been withdrawn from any of these copies."""

    def __init__(self, *roots: Path) -> None:
        self.marks: set[str] = set()
        for root in roots:
            self.marks |= {path.name for path in (root / WITHDRAWN).glob("[!.]*.txt")}
            if (root / FORMAT_1_WITHDRAWN).exists():
                names = read_json(root / FORMAT_1_WITHDRAWN)
                self.marks |= {withdrawal_mark(SessionFiles(root, name)) for name in names}

    def __contains__(self, files: SessionFiles) -> bool:
        person = SessionFiles(files.root, files.participant)
        return bool(self.marks) and not self.marks.isdisjoint(map(withdrawal_mark, (files, person)))

    def still_in(self, root: Path) -> list[SessionFiles]:
        """Those whose data are in this copy nevertheless."""
        found = []
        for name in participants_on_disk(root) if self.marks else []:
            if (person := SessionFiles(root, name)) in self:
                found.append(person)
            else:
                found += [files for files in sessions_on_disk(root, name) if files in self]
        return found


def withdraw_command(files: SessionFiles) -> str:
    session = f" --session {files.session}" if files.session else ""
    return f"twodot withdraw {files.root} {files.participant}{session}"


def read_people(root: Path, design: Design) -> tuple[dict[str, Person], dict[str, str]]:
    """Each row by its id without "sub-", and each column's header as it was written."""
    path = root / PARTICIPANTS
    if not path.exists():
        return {}, {}
    choices = {"status": STATUSES, "same_hand": ("left", "right")}
    given = {name: design.levels[name] for name in given_factors(design)}
    people: dict[str, Person] = {}
    try:
        table = read_table(path, PARTICIPANT_COLUMNS)
        table.require(*PARTICIPANT_COLUMNS)
        columns = list(table.headers)
        rows = zip(table.cells.index, table.cells.to_numpy(), table.numbers("slot"), strict=True)
        for row, cells, slot in rows:
            person = dict(zip(columns, cells, strict=True))
            name = re.fullmatch("(?i:sub-)([A-Za-z0-9]+)", person["participant_id"])
            if not name or name[1] in people:
                table.fail(row, "participant_id", "expected an id such as sub-01, listed once.")
            if not (slot >= 1 and slot % 1 == 0):
                table.fail(row, "slot", "expected a whole number from 1.")
            _spell(table, row, person, choices)
            if person["status"] == "included":  # a pilot may have had another design
                table.require(*given)
                _spell(table, row, person, given)
            people[name[1]] = person | {"participant_id": f"sub-{name[1]}", "slot": str(int(slot))}
    except TwodotError as error:
        advice = restore_advice(root)
        raise TwodotError(
            f"{error} If you edited the file, correct it. If not: {advice}"
        ) from error
    return people, dict(table.headers)


def _spell(table: Table, row: int, person: Person, choices: Mapping[str, tuple[str, ...]]) -> None:
    """Put each of these cells as twodot writes it, whatever its letter case."""
    for column, allowed in choices.items():
        spellings = {choice.lower(): choice for choice in allowed}
        if (choice := spellings.get(person[column].lower())) is None:
            whose = f"the {column} of {person['participant_id'][4:]}"
            table.fail(row, column, f"{whose} is not one of {name_some(allowed, 12)}.")
        person[column] = choice


def given_factors(design: Design) -> tuple[str, ...]:
    return tuple(name for name, factor in design.factors.items() if factor.given)


def given_levels(person: Mapping[str, str], design: Design) -> dict[str, str]:
    """The levels that came from `run --level`. Slots count within each combination of them."""
    return {name: person.get(name, MISSING) for name in given_factors(design)}


def session_labels(person: Person, column: str = "sessions") -> list[str]:
    return re.findall("ses-([A-Za-z0-9]+)", person.get(column, ""))


def listed_sessions(root: Path, participant: str, person: Person) -> list[SessionFiles]:
    """The sessions that the participant has begun, in order."""
    labels = session_labels(person)
    if not labels:
        return [SessionFiles(root, participant)]
    return [SessionFiles(root, participant, label) for label in labels]


def session_status(person: Person, session: str | None) -> str:
    if session in session_labels(person, "excluded_sessions"):
        return "excluded"
    return person["status"]


def require_all_listed(root: Path, listed: Iterable[str], withdrawn: Withdrawals) -> None:
    """A table that is lost or older than the data would give slots out twice."""
    unlisted = sorted(set(participants_on_disk(root)).difference(listed))
    if unlisted := [name for name in unlisted if SessionFiles(root, name) not in withdrawn]:
        cause = "doesn't list" if (root / PARTICIPANTS).exists() else "is missing. It should list"
        raise TwodotError(
            f"{root / PARTICIPANTS} {cause} {name_some(unlisted)}, whose data are in {root}. "
            f"{restore_advice(root)} If they were copied in from another rig's folder, move them "
            "back there, and join the two folders with `twodot merge`."
        )


def doubled_slots(people: Mapping[str, Person], design: Design) -> list[str]:
    """A phrase for each slot that more than one included participant holds."""
    holders = defaultdict(list)
    for name, person in people.items():
        if person["status"] == "included":
            holders[person["slot"], *given_levels(person, design).values()].append(name)
    return [
        f"{' '.join([*levels, 'slot', slot])} is held by {' and '.join(names)}"
        for (slot, *levels), names in holders.items()
        if len(names) > 1
    ]


def require_single_slots(source: object, people: Mapping[str, Person], design: Design) -> None:
    if doubled := doubled_slots(people, design):
        raise TwodotError(
            f"In {source}, {name_some(doubled)}, so the study is not counterbalanced. Exclude one "
            "of each pair with `twodot exclude`. With two rigs, give each its own slots "
            "(first_slot in the rig file), and join their folders with `twodot merge`."
        )
