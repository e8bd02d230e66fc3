"""Where a dataset's other copies are."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from twodot.errors import TwodotError
from twodot.files import write_json
from twodot.formats.dataset import open_manifest
from twodot.formats.dataset.layout import JOURNAL, SOURCE, has_manifest

LEDGER = f"{SOURCE}/copies"  # a file for each copy, so that joining two ledgers loses nothing
Kind = Literal["backup", "dataset"]
_BACKUP_FOLDER = re.compile(rb'"backup_folder": ("(?:[^"\\\n]|\\.)*")')


def backup_name(root: Path) -> str:
    """From the dataset's id, so that two studies that are both called "data" stay apart."""
    return f"twodot-{open_manifest(root).details['id']}"


def check_backup_folder(root: Path, folder: Path) -> None:
    if not folder.is_dir():  # making it would hide a drive that isn't mounted
        raise TwodotError(
            f"The backup folder {folder} doesn't exist. Connect its drive, make the folder, or "
            "change backup_folder in the rig file."
        )
    if folder.resolve().is_relative_to(root.resolve()):
        raise TwodotError(f"The backup folder {folder} is inside {root}. Choose one outside it.")
    if has_manifest(root) and (folder / backup_name(root)).resolve() == root.resolve():
        raise TwodotError(
            f"{root} is the backup itself. Don't work in it. To make a working copy, run: twodot "
            f"restore NEW_FOLDER --backup {root}"
        )


def note_copy(root: Path, copy: Path, kind: Kind) -> None:
    """Remember a copy, so that `restore` and `withdraw` find it."""
    tag = hashlib.sha256(str(copy).encode()).hexdigest()[:8]
    if not (path := root / LEDGER / f"{tag}.json").exists():
        write_json(path, {"kind": kind, "path": str(copy)})


def noted_copies(root: Path, kind: Kind) -> list[Path]:
    found = set()
    for path in (root / LEDGER).glob("[!.]*.json"):
        with suppress(ValueError):
            if (entry := json.loads(path.read_bytes()))["kind"] == kind:
                found.add(Path(entry["path"]))
    return sorted(copy for copy in found if copy.resolve() != root.resolve())


def known_backups(root: Path, folder: Path | None = None) -> list[Path]:
    """Every backup that the ledger or any journal names, and the one in `folder` if it is there.

    After a merge, these include the backups of the datasets that went in.
    """
    noted = noted_copies(root, "backup")
    try:
        name = backup_name(root)
    except TwodotError:  # the manifest is lost
        return noted
    folders: set[Path] = set()
    for journal in root.glob(f"{SOURCE}/sub-*/**/{JOURNAL}"):
        for quoted in set(_BACKUP_FOLDER.findall(journal.read_bytes())):  # of damaged ones too
            with suppress(ValueError):
                folders.add(Path(json.loads(quoted)))
    folders -= {copy.parent for copy in noted}
    if folder and (folder / name).is_dir():
        folders.add(folder.resolve())
    found = {*noted, *(parent / name for parent in folders)}
    return sorted(copy for copy in found if copy.resolve() != root.resolve())


def own_backups(root: Path, folder: Path | None = None) -> list[Path]:
    """The known backups of this very dataset, connected or not."""
    name = backup_name(root)
    return [copy for copy in known_backups(root, folder) if copy.name == name]


def connected_backups(root: Path, folder: Path | None = None) -> list[Path]:
    if not has_manifest(root):
        return []
    return [copy for copy in own_backups(root, folder) if copy.is_dir()]
