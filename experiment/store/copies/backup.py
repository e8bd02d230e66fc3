"""A second copy of the dataset, which only grows."""

from dataclasses import dataclass, replace
from pathlib import Path

from twodot.formats.dataset import SessionFiles
from twodot.formats.dataset.layout import restore_advice
from twodot.formats.dataset.people import Withdrawals, withdraw_command

from ..roster import mark_withdrawn
from . import places
from .growing import Growth


@dataclass(frozen=True)
class BackupReport:
    """The state of a backup.

    Attributes
    ----------
    copy
        The backup's own folder.
    problems
        Empty if the backup now holds a verified copy of the dataset.
    """

    copy: Path
    problems: list[str]


def back_up(
    root: Path, folder: Path, *, participant: str | None = None, alone: bool = False
) -> BackupReport:
    """Add to the backup all that it lacks, and verify each copy. Nothing in it is lost.

    Parameters
    ----------
    root
        The dataset's folder.
    folder
        An existing folder, best on another disk. The backup is a dataset inside it.
    participant
        Compare only this participant's recordings byte for byte, and the others' by size.
    alone
        Leave all other participants as they are.

    Returns
    -------
    BackupReport
        Where the backup is, and each place where it has more than the dataset, or differs.

    Examples
    --------
    >>> back_up(Path("data"), Path("E:/twodot")).problems  # doctest: +SKIP
    []
    """
    places.check_backup_folder(root, folder)
    copy = folder.resolve() / places.backup_name(root)
    places.note_copy(root, copy, "backup")
    only = participant if alone else None
    growth = Growth(root, copy, only=only, verify=participant).run()
    problems = list(growth.conflicts)
    if growth.conflicts:
        problems.append(
            f"If the backup's session is the right one, run: twodot restore {root} --prefer-backup"
        )
    if growth.faults:
        problems += [*growth.faults, restore_advice(root)]
    withdrawn = Withdrawals(copy)
    mark_withdrawn(root, withdrawn.marks)  # an older copy learns who has withdrawn since
    for files in {replace(f, root=root) for at in (root, copy) for f in withdrawn.still_in(at)}:
        problems.append(
            f"{files} withdrew, but some of their data are still there. To delete them, run: "
            f"{withdraw_command(files)}"
        )
    return BackupReport(copy, problems)


def missing_from(files: SessionFiles, other: Path) -> bool:
    """Whether the copy `other` lacks any of the session's own files, judged by their sizes."""
    copy = replace(files, root=other)
    pairs = [(path, copy.source / path.name) for path in files.source.glob("[!.]*.*")]
    return any(
        path.is_file() and (not twin.exists() or twin.stat().st_size < path.stat().st_size)
        for path, twin in [*pairs, (files.events, copy.events)]
    )
