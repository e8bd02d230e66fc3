"""Making a dataset whole again, from its backups and from its own journals."""

from dataclasses import dataclass
from pathlib import Path

from twodot.errors import TwodotError, name_some
from twodot.formats.dataset import PARTICIPANTS, open_manifest, read_dataset, read_journal
from twodot.formats.dataset.layout import has_manifest, participants_on_disk, sessions_on_disk
from twodot.formats.dataset.people import Withdrawals

from .. import bids
from ..locks import require_no_session_running, roster_lock
from . import places
from .growing import Growth
from .keeping import is_whole, rebuild_events
from .rows import catch_up, readable_roster


@dataclass(frozen=True)
class Restoration:
    """What `restore` did.

    Attributes
    ----------
    backups
        The backups that were read.
    restored
        The dataset's files that were brought back.
    notes
        What else the user should know.
    problem
        Why the dataset still can't be read, or None.
    """

    backups: list[Path]
    restored: list[Path]
    notes: list[str]
    problem: str | None


def restore(
    root: Path,
    *,
    backup: Path | None = None,
    backup_folder: Path | None = None,
    prefer_backup: bool = False,
) -> Restoration:
    """Bring back all that a dataset has lost. A file that is replaced is kept in `sourcedata`.

    The backups give what the dataset lacks. Then damaged events files are rebuilt from their
    journals, and lost rows of participants.tsv from their history.

    Parameters
    ----------
    root
        The dataset's folder. With `backup`, it may be new.
    backup
        A backup, or the folder that holds it. Without it, every backup that the dataset knows.
    backup_folder
        The rig's backup folder, as one more place to look in.
    prefer_backup
        Where the two hold different sessions under one id, make the backup's the one that counts.

    Returns
    -------
    Restoration
        What was restored, and what is still wrong.

    Examples
    --------
    >>> restore(Path("data")).problem is None  # doctest: +SKIP
    True
    """
    known = [_find_backup(root, backup)] if backup else _own_backups(root, backup_folder)
    backups = [copy for copy in known if has_manifest(copy)]
    notes = [f"The backup {copy} isn't connected." for copy in known if copy not in backups]
    if not backups:
        _require_manifest(root)
    require_no_session_running(root)
    table = root / PARTICIPANTS
    listed, restored = table.exists() and table.read_bytes(), []
    for copy in backups:
        growth = Growth(copy, root, restoring=True, overrule=prefer_backup).run()
        places.note_copy(root, copy.resolve(), "backup")
        restored += growth.changed
        notes += growth.conflicts
    restored += _rebuild(root)
    if table.exists() and table.read_bytes() != listed:
        restored.append(table)
    try:
        notes += read_dataset(root).notes
    except TwodotError as error:
        return Restoration(backups, restored, notes + _lost_rows(root), str(error))
    return Restoration(backups, restored, notes, None)


def _require_manifest(root: Path) -> None:
    try:
        open_manifest(root)
    except TwodotError as error:
        raise TwodotError(
            f"{root} has no manifest that can be read, and no backup of it was found. Give the "
            "backup's folder with --backup."
        ) from error


def _own_backups(root: Path, folder: Path | None) -> list[Path]:
    try:
        return places.own_backups(root, folder)
    except TwodotError:  # the manifest is lost, and with it the id
        noted = places.noted_copies(root, "backup")
        return noted if len({copy.name for copy in noted}) == 1 else []


def _find_backup(root: Path, given: Path) -> Path:
    found = [given] if has_manifest(given) else sorted(filter(has_manifest, given.glob("twodot-*")))
    if not found:
        raise TwodotError(f"{given} holds no backup. Give the backup_folder of the rig file.")
    if any(copy.resolve() == root.resolve() for copy in found):
        raise TwodotError(f"{root} is the backup itself. Give the dataset's folder, or a new one.")
    try:
        name = places.backup_name(root)
    except TwodotError:
        if not bids.is_unused(root) and not participants_on_disk(root):
            raise TwodotError(
                f"{root} is in use: it already holds other files. Restore into a new or empty "
                "folder."
            ) from None
        own = found
    else:
        own = [copy for copy in found if places.backup_name(copy) == name]
    if not own:
        raise TwodotError(
            f"{given} holds no backup of {root}, only of another dataset. To join two datasets, "
            "use `twodot merge`."
        )
    if len(own) > 1:
        raise TwodotError(f"{given} holds several backups: {name_some(own)}. Give one of them.")
    return own[0]


def _rebuild(root: Path) -> list[Path]:
    withdrawn, rebuilt = Withdrawals(root), []
    with roster_lock(root):
        for name in participants_on_disk(root):
            for files in sessions_on_disk(root, name):
                if files not in withdrawn and not is_whole(files) and rebuild_events(files):
                    rebuilt.append(files.events)
        roster = readable_roster(root)
        catch_up(roster)
        if roster.people:
            roster.write()
    bids.write_top_files(root, open_manifest(root))
    return rebuilt


def _lost_rows(root: Path) -> list[str]:
    """Format 1 kept no history of the rows, and a journal doesn't say who was a pilot."""
    roster, notes = readable_roster(root), []
    for name in participants_on_disk(root):
        sessions = sessions_on_disk(root, name)
        if name not in roster.people and sessions and sessions[0] not in roster.withdrawn:
            slots = (
                [r["slot"] for r in read_journal(sessions[0])[:1]] if is_whole(sessions[0]) else []
            )
            notes.append(
                f"No backup has the row of {name}. Write it into {root / PARTICIPANTS} by hand: "
                f"participant_id sub-{name}, slot {name_some(slots) or 'unknown'}, and same_hand, "
                "status and reason from your lab book."
            )
    return notes
