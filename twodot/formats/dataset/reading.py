"""Reading a whole dataset, with every check that it holds what it should."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ...design import Design
from ...errors import TwodotError, name_some
from ...settings.experiment import ExperimentSettings
from ..manifest import Manifest
from .columns import FORMAT_1_EVENTS, MISSING, PARTICIPANT_COLUMNS
from .events import checked_events, events_frame, events_text, unchecked_events
from .journal import DamageError, Journal
from .layout import (
    PARTICIPANTS,
    SessionFiles,
    open_manifest,
    participants_on_disk,
    restore_advice,
    sessions_on_disk,
)
from .people import (
    Person,
    Withdrawals,
    doubled_slots,
    given_levels,
    listed_sessions,
    read_people,
    require_all_listed,
    require_single_slots,
    session_status,
    withdraw_command,
)
from .terms import changed_rig, changed_terms, has_tracker, stored_settings, stored_study

if TYPE_CHECKING:
    from ...settings.study import Study

_NO_EVENTS = events_text(FORMAT_1_EVENTS, [])


@dataclass(frozen=True)
class StoredSession:
    files: SessionFiles
    number: int  # the participant's first session is 1
    status: str  # included, pilot or excluded
    journal: Journal  # its `opening` is None if the file is missing


@dataclass(frozen=True, repr=False)
class Dataset:
    """A checked dataset. It holds everyone who hasn't withdrawn, whatever their status.

    Attributes
    ----------
    participants
        participants.tsv as text, with `participant`, the id without "sub-".
    events
        A row a trial, in the order shown. Beside the events files' columns it has `participant`,
        `session` (empty in a study without sessions), and that session's `status`.
    notes
        What the user should know: checks that were skipped, and data that were left out.
    """

    root: Path
    manifest: Manifest
    participants: pd.DataFrame
    sessions: list[StoredSession]
    events: pd.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        return f"<Dataset {self.root}: {len(self.participants)} people, {len(self.events)} trials>"

    @property
    def design(self) -> Design:
        return self.manifest.design

    @cached_property
    def settings(self) -> ExperimentSettings:
        return stored_settings(self.manifest.settings["experiment"])

    @cached_property
    def study(self) -> "Study":
        """The study file of the first participant who was no pilot."""
        return stored_study(self.manifest)

    @property
    def fixation_enforced(self) -> bool:
        """False if the rig had no tracker. With one, `settings.gaze` says what gaze did."""
        return has_tracker(self.manifest.details["terms"])

    @cached_property
    def rig_changes(self) -> list[str]:
        """A sentence for each rig that differs from the one before, among included sessions."""
        begun = [(s.journal.opening, s) for s in self.sessions if s.status == "included"]
        timed = [(opening["unix_time"], s) for opening, s in begun if opening]
        rigs: list[list[StoredSession]] = []
        for _, session in sorted(timed, key=lambda pair: pair[0]):
            same = (rig for rig in rigs if _same_rig(rig[0].journal, session.journal))
            if (rig := next(same, None)) is None:
                rigs.append(rig := [])
            rig.append(session)
        return [
            f"The rig changed for {name_some((s.files for s in later), 12)}: "
            f"{name_some(changed_rig(earlier[0].journal.rig, later[0].journal.rig), 12)}."
            for earlier, later in pairwise(rigs)
        ]


def _same_rig(one: Journal, other: Journal) -> bool:
    if one.opening and other.opening and one.opening["rig"] == other.opening["rig"]:
        return True
    return not changed_rig(one.rig, other.rig)


def read_dataset(root: Path) -> Dataset:
    """Read a dataset, and refuse one that is damaged or that mixes studies.

    Each events file is checked against its journal, and each session against the dataset's study.
    A fault in the session of a pilot or an excluded participant only leaves that session out.

    Parameters
    ----------
    root
        The folder that was `--out` of `twodot run`, `simulate` or `merge`, or its backup.

    Returns
    -------
    Dataset
        The participants, their sessions and their trials.

    Examples
    --------
    >>> events = read_dataset(Path("data")).events  # doctest: +SKIP
    >>> events.groupby("relation")["response_time"].mean()  # doctest: +SKIP
    """
    manifest, withdrawn = open_manifest(root), Withdrawals(root)
    listed, headers = read_people(root, manifest.design)
    try:
        require_all_listed(root, listed, withdrawn)
    except TwodotError as error:
        raise TwodotError("\n".join([str(error), *_signs_of_copying(root, manifest)])) from None
    people = {
        name: row for name, row in listed.items() if SessionFiles(root, name) not in withdrawn
    }
    reader = _SessionReader(manifest)
    for name, person in people.items():
        reader.add_person(SessionFiles(root, name), person, withdrawn)
    events = reader.events()
    reader.check_those_without_journal(events)
    reader.refuse_faults(root)
    require_single_slots(root, people, manifest.design)
    notes = [
        f"{files} withdrew, and is left out. Delete the data: {withdraw_command(files)}"
        for files in withdrawn.still_in(root)
    ]
    table = pd.DataFrame(people.values(), columns=list(headers or PARTICIPANT_COLUMNS), dtype=str)
    table["participant"] = pd.Series(list(people), dtype=str)
    return Dataset(root, manifest, table, reader.sessions, events, notes + reader.notes)


def _signs_of_copying(root: Path, manifest: Manifest) -> list[str]:
    """What the journals alone say against taking these folders for one study."""
    signs, people = [], {}
    for name in participants_on_disk(root):
        for files in sessions_on_disk(root, name)[:1]:
            with suppress(DamageError):
                if (opening := Journal.read(files).opening) is None:
                    continue
                people[name] = {"slot": str(opening["slot"]), "status": "included"}
                people[name] |= opening.get("levels", {})
                if changes := changed_terms(manifest.details["terms"], opening["terms"]):
                    signs.append(f"{files} differs from the study: {name_some(changes)}.")
    if doubled := doubled_slots(people, manifest.design):
        signs.append(f"Unless some are pilots or excluded, {name_some(doubled)}.")
    return [_lines(signs)] if signs else []


class _SessionReader:
    """Goes through all sessions before it refuses any, so that one message names every fault."""

    def __init__(self, manifest: Manifest) -> None:
        self.sessions: list[StoredSession] = []
        self.notes: list[str] = []
        self._manifest = manifest
        self._texts: list[bytes] = []
        self._damage: list[str] = []
        self._unlike: list[str] = []

    def add_person(self, own: SessionFiles, person: Person, withdrawn: Withdrawals) -> None:
        listed = listed_sessions(own.root, own.participant, person)
        for files in sessions_on_disk(own.root, own.participant):
            if files not in listed and files not in withdrawn:
                self._damage.append(f"{own.root / PARTICIPANTS} doesn't list {files.label}.")
        for number, files in enumerate(listed, 1):
            if files in withdrawn:
                continue
            status = session_status(person, files.session)
            try:
                journal, text = _read_session(files)
            except DamageError as error:
                journal, text = Journal(files), _NO_EVENTS
                if status == "included":
                    self._damage.append(str(error))
                else:
                    self.notes.append(f"{error} That session ({status}) is left out.")
            if status == "included" and (changes := self._changes(journal, person)):
                self._unlike.append(f"{files}: {name_some(changes)}.")
            self.sessions.append(StoredSession(files, number, status, journal))
            self._texts.append(text)

    def _changes(self, journal: Journal, person: Person) -> list[str]:
        if (opening := journal.opening) is None:
            return []
        changes = changed_terms(self._manifest.details["terms"], opening["terms"])
        if opening["origin"] != self._manifest.origin:
            changes.append(f"its data are {opening['origin']}, not {self._manifest.origin}")
        listed = {"slot": person["slot"], **given_levels(person, self._manifest.design)}
        logged = {"slot": str(opening["slot"]), **opening.get("levels", {})}
        return changes + [
            f"its {key} was {logged.get(key)}, but {PARTICIPANTS} says {value}"
            for key, value in listed.items()
            if logged.get(key) != value
        ]

    def events(self) -> pd.DataFrame:
        events = events_frame(self._texts or [_NO_EVENTS])
        counts = [text.count(b"\n") - 1 for text in self._texts]
        labels = {
            "participant": [session.files.participant for session in self.sessions],
            "session": [session.files.session or "" for session in self.sessions],
            "status": [session.status for session in self.sessions],
        }
        for name, values in labels.items():
            events[name] = pd.array(values, dtype=str).repeat(counts)
        lacking = [name for name in self._manifest.design.names if name not in events]
        return events.assign(**dict.fromkeys(lacking, MISSING))

    def check_those_without_journal(self, events: pd.DataFrame) -> None:
        """Only their length can be checked. A dataset may be published with no journal at all."""
        bare = [
            session.files
            for session, text in zip(self.sessions, self._texts, strict=True)
            if session.status == "included" and not session.journal.opening and text != _NO_EVENTS
        ]
        if not bare:
            return
        main = events[(events["phase"] == "main") & (events["status"] == "included")]
        done = main.groupby(["participant", "session"])["trial"].nunique().to_dict()
        planned = [session.journal.planned for session in self.sessions if session.journal.opening]
        full = min(planned) if planned else max(done.values(), default=0)
        for files in bare:
            if (count := done.get((files.participant, files.session or ""), 0)) < full:
                problem = (
                    f"{files.events} has only {count} of {full} main trials, and without a journal "
                    "twodot can't tell whether rows were lost."
                )
                (self._damage if planned else self.notes).append(problem)
        self.notes.append(f"The events of {name_some(bare)} have no journal, so are not checked.")

    def refuse_faults(self, root: Path) -> None:
        if self._damage:
            raise TwodotError(
                f"{_lines(self._damage)}\n{restore_advice(root)} If every copy is damaged, leave "
                "that participant out with `twodot exclude`."
            )
        if self._unlike:
            raise TwodotError(
                f"These sessions differ from the study in {root}:\n{_lines(self._unlike)}\n"
                "Keep each study in a folder of its own, or leave them out with `twodot exclude`."
            )


def _read_session(files: SessionFiles) -> tuple[Journal, bytes]:
    if files.journal.exists():
        return checked_events(files)
    if files.events.exists():
        return Journal(files), unchecked_events(files)
    raise DamageError(
        f"{files.events} and its journal are missing. (If the session stopped before its first "
        "screen, continue it with `twodot run --resume`.)"
    )


def _lines(problems: list[str], limit: int = 10) -> str:
    more = [f"... and {len(problems) - limit} more."] if len(problems) > limit else []
    return "\n".join([*problems[:limit], *more])
