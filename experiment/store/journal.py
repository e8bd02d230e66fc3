"""A session's journal: one JSON record a line, and the one account that a resume trusts."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from twodot.errors import TwodotError

Record = dict[str, Any]


def source_folder(root: Path, participant: str) -> Path:
    return root / "sourcedata" / f"sub-{participant}"


def journal_path(root: Path, participant: str) -> Path:
    return source_folder(root, participant) / "journal.jsonl"


def edf_path(root: Path, participant: str, name: str) -> Path:
    return source_folder(root, participant) / f"{name}.edf"


def read_journal(root: Path, participant: str) -> Iterator[Record]:
    """The whole records. A last line that a crash cut short was never relied on."""
    path = journal_path(root, participant)
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            try:
                record = json.loads(line)
                record["kind"]
            except (ValueError, KeyError, TypeError) as error:
                raise TwodotError(
                    f"{path}, line {number}, is damaged. Restore the file from the backup; if this "
                    "is its last line, delete the line."
                ) from error
            yield record


def first_run(root: Path, participant: str) -> Record | None:
    """The record that opened the session, with its design and rig."""
    return next(read_journal(root, participant), None)


@dataclass
class History:
    """What a journal says of the session as a whole."""

    planned: int = 0
    started: int = 0
    finished: bool = False
    recordings: list[str] = field(default_factory=list)  # EDF names that hold a trial
    all_recordings: list[str] = field(default_factory=list)  # with those that hold only set-up
    backups: set[Path] = field(default_factory=set)

    @classmethod
    def read(cls, root: Path, participant: str) -> "History":
        history, recording = cls(), None
        for record in read_journal(root, participant):
            history.planned = record.get("planned", history.planned)
            history.started += record["kind"] == "trial_start"
            history.finished |= record["kind"] == "finished"
            if record["kind"] == "recording":
                history.all_recordings.append(recording := record["name"])
            elif record["kind"] == "trial_start" and recording:
                history.recordings.append(recording)
                recording = None
            elif record["kind"] == "run" and (folder := record["rig"]["backup_folder"]):
                history.backups.add(Path(folder))
        return history

    def on_host(self, root: Path, participant: str) -> list[str]:
        """The recordings that have yet to be fetched."""
        paths = {name: edf_path(root, participant, name) for name in self.recordings}
        return [name for name, path in paths.items() if not path.exists()]
