"""Keeping two programs from changing the same files. A lock ends with the process that holds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from twodot.errors import TwodotError

FOLDER = ".locks"


@contextmanager
def _lock(root: Path, name: str, timeout_s: float, work: str) -> Iterator[None]:
    from filelock import FileLock, Timeout  # slow to import, and `status` takes no lock

    (root / FOLDER).mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(root / FOLDER / f".{name}", timeout=timeout_s).acquire()
    except Timeout:
        raise TwodotError(
            f"Another twodot command is working on {work} in {root}. Wait until it has finished."
        ) from None
    with held:
        yield


@contextmanager
def participant_lock(root: Path, participant: str) -> Iterator[None]:
    with _lock(root, f"sub-{participant.lower()}", 0, f"participant {participant}"):
        yield


@contextmanager
def roster_lock(root: Path) -> Iterator[None]:
    with _lock(root, "participants", 60, "participants.tsv"):
        yield


def require_no_session_running(root: Path) -> None:
    for path in (root / FOLDER).glob(".sub-*"):
        with participant_lock(root, path.name.removeprefix(".sub-")):
            pass
