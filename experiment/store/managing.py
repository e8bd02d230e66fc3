"""Managing participants: leaving one out of the analysis, and deleting one's data."""

import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from twodot.console import warn
from twodot.errors import TwodotError, name_some
from twodot.formats.dataset import PARTICIPANTS, SessionFiles, open_manifest
from twodot.formats.dataset.layout import JOURNAL, has_manifest, participants_on_disk
from twodot.formats.dataset.people import (
    Withdrawals,
    session_status,
    withdraw_command,
    withdrawal_mark,
)

from .copies import places
from .copies.backup import back_up
from .copies.keeping import kept_folder
from .locks import participant_lock, roster_lock
from .roster import Roster, mark_withdrawn, participant_id, session_id

_RECORDING = re.compile(rb'"kind": "recording", "name": "(\w+)"')
_SMALL_BYTES = 50_000_000


def exclude(root: Path, participant: str, *, reason: str, session: str | None = None) -> int:
    """Leave a participant, or one of their sessions, out of the analysis. The data are kept.

    Parameters
    ----------
    root
        The dataset's folder.
    participant
        The participant's id.
    reason
        Why, for participants.tsv and the report.
    session
        Leave out only this session. The participant then keeps their slot.

    Returns
    -------
    int
        The participant's slot, which is free again unless `session` is given.

    Examples
    --------
    >>> exclude(Path("data"), "07", reason="fell asleep")  # doctest: +SKIP
    7
    """
    participant, session = participant_id(participant), session_id(session)
    open_manifest(root)
    if not reason.strip():
        raise TwodotError("--reason is empty. Say why the participant is left out.")
    with participant_lock(root, participant):
        with Roster.editing(root) as roster:
            person = roster.person(participant)
            who = roster.session(participant, session) if session else participant
            if (status := session_status(person, session)) != "included":
                raise TwodotError(f"Participant {who} is not in the analysis: {status}.")
            if session:
                roster.append(participant, "excluded_sessions", f"ses-{session}", separator=" ")
                roster.append(participant, "reason", f"session {session}: {reason}")
            else:
                person["status"] = "excluded"
                earlier = person.get("excluded_sessions", "").startswith("ses-")
                person["reason"] = f"{person['reason']} | {reason}" if earlier else reason
        _tell_backups(root, participant)
    return int(person["slot"])


def _tell_backups(root: Path, participant: str) -> None:
    for copy in places.own_backups(root):
        if copy.parent.is_dir() and participant not in participants_on_disk(copy):
            continue  # an earlier backup, from before they came
        try:
            report = back_up(root, copy.parent, participant=participant, alone=True)
            for problem in report.problems:
                warn(problem)
        except (TwodotError, OSError) as error:
            warn(f"The backup could not be updated now. The next session will update it. {error}")


def withdraw(
    root: Path, participant: str, *, session: str | None = None, backup_folder: Path | None = None
) -> list[str]:
    """Delete a participant's data for good, in every backup too. It is safe to repeat.

    Only the id is kept, so that it is never used again, nor analysed if a copy brings it back.

    Parameters
    ----------
    root
        The dataset's folder.
    participant
        The participant's id.
    session
        Delete only this session. The participant's row, with its notes, then stays.
    backup_folder
        The rig's backup folder, as one more place to look in.

    Returns
    -------
    list of str
        The copies that twodot knows of but can't delete.

    Examples
    --------
    >>> withdraw(Path("data"), "12")  # doctest: +SKIP
    ['12K7Q2ZD.EDF on the Host PC']
    """
    files = SessionFiles(root, participant_id(participant), session_id(session))
    open_manifest(root)
    with participant_lock(root, files.participant):
        backups = places.known_backups(root, backup_folder)
        for copy in list(filter(Path.is_dir, backups)):  # a backup may know earlier ones
            backups += [other for other in places.known_backups(copy) if other not in backups]
        backups = [copy for copy in backups if copy.resolve() != root.resolve()]
        connected = [copy for copy in backups if copy.is_dir()]
        _require_known(files, connected)
        for copy in backups:  # the journals that name them are about to go
            places.note_copy(root, copy, "backup")
        copies = [replace(files, root=copy) for copy in (root, *connected)]
        left = [f"{name}.EDF on the Host PC" for name in _recordings(copies)]
        for copy in connected:
            try:
                left += _delete(replace(files, root=copy))
            except (TwodotError, OSError) as error:
                left.append(f"{files.label} in the backup {copy}: {error}")
        left += _delete(files)
    left += [
        f"{files.label} in the backup {copy}, which isn't connected. Connect it, and repeat this "
        "command"
        for copy in backups
        if copy not in connected
    ]
    for other in places.noted_copies(root, "dataset"):
        twin = replace(files, root=other)
        if not has_manifest(other) or any(folder.exists() for folder in twin.folders()):
            left.append(
                f"any {files.label} in {other}, from a merge. Run: {withdraw_command(twin)}"
            )
    return left


def _require_known(files: SessionFiles, backups: list[Path]) -> None:
    """A mistyped id must not be barred for good."""
    copies = [replace(files, root=root) for root in (files.root, *backups)]
    named = [copy for copy in copies if files.participant in participants_on_disk(copy.root)]
    if any(folder.exists() for copy in named for folder in copy.folders()):
        return
    if withdrawal_mark(files) not in Withdrawals(files.root).marks:
        roster = Roster(files.root)
        roster.person(files.participant)
        if files.session:
            roster.session(files.participant, files.session)


def _recordings(copies: list[SessionFiles]) -> list[str]:
    """From whatever is left: damaged journals, kept ones, and the fetched files."""
    names = set()
    for files in copies:
        names |= {path.stem for path in files.source.rglob("*.edf")}
        for journal in files.source.rglob(JOURNAL):
            names |= {name.decode() for name in _RECORDING.findall(journal.read_bytes())}
    return sorted(names)


def _delete(files: SessionFiles) -> list[str]:
    """Delete from one copy. Gives the lab's own files there that name the participant."""
    root = files.root
    with roster_lock(root):
        # First, so that nothing is analysed if this is stopped.
        mark_withdrawn(root, [withdrawal_mark(files)])
        for folder in files.folders():
            if folder.exists():
                shutil.rmtree(folder)
        if files.session:
            return []
        named = re.compile(rb"(?i)\bsub-%b(?![a-z0-9])" % files.participant.encode())
        kept = [path for path in kept_folder(root, None).rglob("*") if path.is_file()]
        for path in [*root.glob(f".{PARTICIPANTS}.*.part"), *kept]:
            if path.name.startswith(".") or (path.name == PARTICIPANTS and _names(path, named)):
                path.unlink()
        with suppress(TwodotError):  # a table that can't be read is listed below
            if (roster := Roster(root)).people.pop(files.participant, None):
                roster.write()
    others = [path for path in [*root.iterdir(), *kept] if _names(path, named)]
    return [f"any mention of {files.label} in {name_some(others)}"] if others else []


def _names(path: Path, participant: re.Pattern[bytes]) -> bool:
    is_small_file = path.is_file() and path.stat().st_size < _SMALL_BYTES
    return is_small_file and bool(participant.search(path.read_bytes()))
