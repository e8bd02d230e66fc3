"""A second copy of each session, which is itself a dataset."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from twodot.errors import TwodotError
from twodot.files import atomic_path, sha256
from twodot.formats import dataset

from . import bids
from .journal import source_folder


def participant_folders(root: Path, participant: str) -> list[Path]:
    """Everywhere in a dataset that holds one participant's data."""
    subject = f"sub-{participant}"
    derived = sorted(root.glob(f"derivatives/*/{subject}"))
    return [root / subject, source_folder(root, participant), *derived]


def backup_root(root: Path, folder: Path) -> Path:
    """Named by the dataset's id, so that two studies that are both called "data" stay apart."""
    return folder / f"twodot-{bids.open_manifest(root).details['id']}"


def check_backup_folder(root: Path, folder: Path) -> None:
    if not folder.is_dir():  # making it would hide a drive that isn't mounted
        raise TwodotError(
            f"The backup folder {folder} doesn't exist. Connect its drive, make the folder, or "
            "change backup_folder in the rig file."
        )
    if folder.resolve().is_relative_to(root.resolve()):
        raise TwodotError(f"The backup folder {folder} is inside {root}. Choose one outside it.")


def _files(root: Path, participant: str) -> Iterator[Path]:
    yield from root.iterdir()
    for folder in (root / dataset.MANIFEST_FOLDER, *participant_folders(root, participant)):
        yield from folder.rglob("*")


def _copies(root: Path, participant: str, folder: Path) -> Iterator[tuple[Path, Path]]:
    target = backup_root(root, folder)
    for path in _files(root, participant):
        name = path.relative_to(root)
        if path.is_file() and not any(part.startswith(".") for part in name.parts):
            yield path, target / name


def back_up(root: Path, participant: str, folder: Path) -> Path:
    """Copy the participant's files and the dataset's tables, and compare each copy by hash."""
    check_backup_folder(root, folder)
    for path, copy in _copies(root, participant, folder):
        if copy.exists() and sha256(copy) == sha256(path):
            continue
        with atomic_path(copy) as partial:
            shutil.copyfile(path, partial)
            if sha256(partial) != sha256(path):
                raise TwodotError(f"The copy of {path} in {folder} differs. Check that disk.")
    return backup_root(root, folder)


def is_backed_up(root: Path, participant: str, folder: Path) -> bool:
    """Whether the session's own files are there in full, judged by size."""
    own = participant_folders(root, participant)[:2]
    return all(
        copy.exists() and copy.stat().st_size == path.stat().st_size
        for path, copy in _copies(root, participant, folder)
        if any(map(path.is_relative_to, own))
    )
