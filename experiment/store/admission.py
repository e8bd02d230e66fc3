"""Who may start or resume a session in a dataset, and in which slot. Nothing is written here."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from twodot.errors import TwodotError, name_some
from twodot.formats.dataset import Journal, SessionFiles, open_manifest
from twodot.formats.dataset.events import JournalCutError, checked_events
from twodot.formats.dataset.journal import DamageError
from twodot.formats.dataset.layout import restore_advice, sessions_on_disk
from twodot.formats.dataset.people import (
    Withdrawals,
    given_levels,
    require_single_slots,
    session_labels,
    session_status,
)
from twodot.formats.dataset.terms import changed_rig, changed_terms

from . import bids
from .copies import places
from .copies.standing import Standing, standing, trials_in_journal
from .roster import Roster
from .slots import next_free, slots_taken
from .visit import Visit


@dataclass(frozen=True)
class Request:
    """What the operator asked for."""

    participant: str
    session: str | None = None
    levels: Mapping[str, str] = field(default_factory=dict)
    resume: bool = False
    pilot: bool = False
    slot: int | None = None
    replaces: str | None = None
    notes: str = ""


@contextmanager
def advising_restore(root: Path) -> Iterator[None]:
    try:
        yield
    except DamageError as error:
        raise TwodotError(f"{error} {restore_advice(root)}") from error


def admit(root: Path, visit: Visit, request: Request) -> Visit:
    """The visit with its slot, levels and session, or an error that says why it can't be run."""
    bids.check_destination(root, visit.origin)
    roster = Roster.complete(root)
    backups = places.connected_backups(root, visit.rig.backup_folder)
    _check_not_withdrawn(SessionFiles(root, request.participant, request.session), backups)
    if request.resume:
        files = session_to_resume(roster, request)
        _check_not_withdrawn(files, backups)
        visit = _returning(roster, visit, request, files)
    elif request.session and session_labels(roster.present.get(request.participant, {})):
        visit = _returning(roster, visit, request, None)
    else:
        visit = _newcomer(roster, visit, request, backups)
    _check_backups(visit.files(root), backups)
    if request.resume:
        _check_resumable(visit.files(root), visit)
    else:
        _check_session_label(roster, visit)
    status = roster.present.get(visit.participant, {}).get("status")
    if roster.included and not request.resume and not request.pilot and status != "pilot":
        require_single_slots(root, roster.present, roster.design)
        if changes := changed_terms(open_manifest(root).details["terms"], visit.terms):
            raise TwodotError(
                f"This session differs from the others in {root}: {name_some(changes)}. Use the "
                "same set, settings and tracker as they did, or start another dataset. For a test "
                "that stays out of the analysis, add --pilot."
            )
    return visit


def _check_not_withdrawn(files: SessionFiles, backups: list[Path]) -> None:
    withdrawn = Withdrawals(files.root, *backups)
    if replace(files, session=None) in withdrawn:
        raise TwodotError(
            f"Participant {files.participant} withdrew from {files.root}. For a new participant, "
            "use another id."
        )
    if files in withdrawn:
        raise TwodotError(
            f"Session {files.session} of {files.participant} was withdrawn. It can't be run again, "
            "as its pictures have been seen."
        )


def session_to_resume(roster: Roster, request: Request) -> SessionFiles:
    """The session that was named, or else the participant's latest."""
    name = request.participant
    if name not in roster.people and SessionFiles(roster.root, name) not in roster.withdrawn:
        raise TwodotError(
            f"{roster.root} has no session of {name} to resume. Check the id and --out. Only for a "
            "new participant, leave out --resume."
        )
    return roster.session(name, request.session) if request.session else roster.sessions(name)[-1]


def _returning(roster: Roster, visit: Visit, request: Request, files: SessionFiles | None) -> Visit:
    """A participant who resumes `files`, or else begins their next session."""
    name, person = request.participant, roster.person(request.participant)
    begun, slot = roster.sessions(name), int(person["slot"])
    label = files.session if files else request.session
    if files is None and str(label).lower() in map(str.lower, session_labels(person)):
        raise TwodotError(f"{name} has begun session {label}. To continue it, add --resume.")
    if session_status(person, label) == "excluded":
        raise TwodotError(f"Participant {files or name} is excluded, so the session can't go on.")
    if request.slot not in (None, slot):
        raise TwodotError(
            f"Participant {name} began in slot {slot}. Check the id, or leave out --slot."
        )
    if request.pilot and person["status"] != "pilot":
        raise TwodotError(
            f"Participant {name} did not begin as a pilot. Check the id, or leave out --pilot."
        )
    levels = given_levels(person, visit.plan.design)
    for factor, level in request.levels.items():
        if levels.get(factor, "").lower() != level.lower():
            began = f"{factor}={levels[factor]}" if factor in levels else f"no {factor}"
            raise TwodotError(
                f"Participant {name} began with {began}. Check the id, or leave out --level."
            )
    number = begun.index(files) + 1 if files else len(begun) + 1
    return replace(visit, slot=slot, levels=levels, session=label, session_number=number)


def _newcomer(roster: Roster, visit: Visit, request: Request, backups: list[Path]) -> Visit:
    root, name = roster.root, request.participant
    # Windows and macOS would put "a1" and "A1" in one folder.
    if name.lower() in map(str.lower, roster.people):
        another = (
            "For their next session, give its --session. " if visit.plan.n_sessions > 1 else ""
        )
        raise TwodotError(
            f"The id {name} has been used in {root}. For a new person or rehearsal, choose "
            f"another id. {another}If this person's session was stopped early, add --resume."
        )
    slot, levels = request.slot, _spelt(request.levels, visit)
    if request.replaces is not None:
        if slot is not None or request.pilot:
            raise TwodotError("--replaces can't be used with --slot or --pilot. Drop one.")
        slot, levels = _seat_of(roster, request.replaces, levels)
    visit.plan.levels(1, 1, levels)  # refuses levels that are wrong or missing
    taken = slots_taken(roster, levels, backups)
    next_slot = next_free(taken, visit.rig.first_slot)
    if slot is not None and slot < 1:
        raise TwodotError(f"--slot is {slot}, but slots count from 1.")
    if slot in taken and not request.pilot:
        raise TwodotError(
            f"Slot {slot} in {root} is held by {taken[slot]}. The next free one is {next_slot}."
        )
    return replace(visit, slot=slot or next_slot, levels=levels, session=request.session)


def _spelt(levels: Mapping[str, str], visit: Visit) -> dict[str, str]:
    """The levels in the design's own letter case."""
    design, spelt = visit.plan.design, {}
    for factor, level in levels.items():
        spellings = design.spellings(factor.lower()) if factor.lower() in design.factors else {}
        spelt[factor.lower()] = spellings.get(level.lower(), level)
    return spelt


def _seat_of(roster: Roster, replaced: str, asked: Mapping[str, str]) -> tuple[int, dict[str, str]]:
    if (person := roster.person(replaced))["status"] != "excluded":
        raise TwodotError(
            f"Participant {replaced} is not excluded. If that is the right id, first run: twodot "
            f"exclude {roster.root} {replaced} --reason TEXT"
        )
    levels = given_levels(person, roster.design)
    if other := [f"{name}={level}" for name, level in asked.items() if levels.get(name) != level]:
        raise TwodotError(f"{replaced} was not {name_some(other)}. Drop --level or --replaces.")
    return int(person["slot"]), levels


def _check_session_label(roster: Roster, visit: Visit) -> None:
    """A label that tells a number or a level must tell the right one."""
    plan, label, number = visit.plan, visit.session, visit.session_number
    if label is None:
        if plan.n_sessions > 1:
            raise TwodotError(
                f"This study has {plan.n_sessions} sessions. Say which this is with --session, "
                "such as --session 1."
            )
        return
    if number > plan.n_sessions or (label.isdigit() and int(label) > plan.n_sessions):
        raise TwodotError(
            f"--session is {label}, but the study has only {plan.n_sessions} session(s): one for "
            'each level of the design\'s factors with varies = "session".'
        )
    due = f"--session is {label}, but {visit.participant} is due for session {number}"
    levels = plan.levels(visit.slot, number, visit.levels)
    for factor in plan.design.varying("session"):
        names = {re.sub("[^a-z0-9]", "", v.lower()): v for v in plan.design.levels[factor]}
        if label.lower() in names and not label.isdigit():
            if names[label.lower()] != levels[factor]:
                raise TwodotError(
                    f"{due}, with {factor} = {levels[factor]}. Check the id and the label."
                )
            return
    if label.isdigit():
        places_of_label = {int(label)}
    else:
        others = map(session_labels, roster.included.values())
        places_of_label = {labels.index(label) + 1 for labels in others if label in labels}
    if places_of_label and number not in places_of_label:
        raise TwodotError(f"{due}. Check the id and the label.")


def _check_backups(files: SessionFiles, backups: list[Path]) -> None:
    """Going on from an older copy would show scenes twice, and give one id two sessions."""
    for backup in backups:
        copies = [replace(files, root=backup)]
        if not sessions_on_disk(files.root, files.participant):
            copies += sessions_on_disk(backup, files.participant)
        ours, theirs = trials_in_journal(files), max(map(trials_in_journal, copies))
        if theirs > ours or standing(files, copies[0]) is Standing.BEHIND:
            raise TwodotError(
                f"The backup {backup} has more of {files} ({theirs} trials) than {files.root} "
                f"({ours}), which is an older copy, was cut short, or shares the backup with "
                f"another rig. {restore_advice(files.root)} For another person, choose another id."
            )


def _check_resumable(files: SessionFiles, visit: Visit) -> None:
    with advising_restore(files.root):
        journal = Journal.read(files)
    try:
        checked_events(files)
    except JournalCutError as error:
        raise TwodotError(
            f"{error} So twodot can't tell which scenes were already shown. "
            f"{restore_advice(files.root)}"
        ) from error
    except DamageError as error:  # the events are rebuilt from the journal, if there is one
        if journal.opening is None:
            raise TwodotError(f"{error} {restore_advice(files.root)}") from error
    if (opening := journal.opening) is None:
        return
    changes = changed_terms(opening["terms"], visit.terms)
    if opening["slot"] != visit.slot:
        changes.append(f"the slot in participants.tsv (was {opening['slot']}, now {visit.slot})")
    if not journal.finished:
        changes += changed_rig(journal.rig, visit.rig)
    if changes:
        raise TwodotError(
            f"The session of {files} can't go on, as this has changed since it began: "
            f"{name_some(dict.fromkeys(changes))}. Use the same set, study and rig."
        )
