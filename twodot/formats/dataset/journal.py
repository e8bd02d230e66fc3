"""A session's journal: one JSON record a line. All else of the session is checked against it."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from ...errors import TwodotError
from ...settings.experiment import ExperimentSettings
from ...settings.rig import Rig
from .columns import FORMAT_1_EVENTS
from .layout import SessionFiles
from .terms import stored_settings

Record = dict[str, Any]
# By how their lines begin.
_TRIAL_RECORDS = {
    json.dumps({"kind": kind}).encode()[:20]: {"kind": kind}
    for kind in ("trial_start", "trial_end")
}


class DamageError(TwodotError):
    """A file is not as twodot wrote it. Whoever catches this adds what to do."""


def whole_lines(path: Path) -> bytes:
    """A file that grows by lines, without a last line that a crash cut short. Empty if absent."""
    data = path.read_bytes() if path.exists() else b""
    return data[: data.rfind(b"\n") + 1]


def read_journal(files: SessionFiles) -> list[Record]:
    """The session's records, in order."""
    records = []
    lines = whole_lines(files.journal).split(b"\n")[:-1]
    for number, line in enumerate(lines, 1):
        try:
            record = from_json(line)
            kind = record["kind"]
        except (ValueError, LookupError, TypeError) as error:
            last = (
                " It is the last line, so a power cut may have damaged it. You can delete that one "
                "line, but keep the rest of the file."
            )
            hint = last if number == len(lines) else ""
            raise DamageError(f"{files.journal}, line {number}, is damaged.{hint}") from error
        if number == 1 and kind != "run":
            raise DamageError(f"{files.journal} has lost its first lines.")
        records.append(record)
    return records


def seal(journal: bytes, events: bytes) -> str:
    """A checksum of both files, which the `finished` record holds."""
    return hashlib.sha256(journal + events).hexdigest()


def sealed_journal(files: SessionFiles, events: bytes) -> "Journal | None":
    """The journal, if it and these events are as the session left them. This parses no trial."""
    lines = whole_lines(files.journal).splitlines(keepends=True)
    if not lines or seal(b"".join(lines[:-1]), events).encode() not in lines[-1]:
        return None
    try:
        records = [_TRIAL_RECORDS.get(line[:20]) or from_json(line) for line in lines]
    except ValueError:
        return None
    return Journal.of(files, records)


def trial_rows(records: list[Record]) -> list[Record]:
    """The rows of the events file."""
    return [record["row"] for record in records if record["kind"] == "trial_end"]


@dataclass
class Journal:
    """What a journal says of the session as a whole."""

    files: SessionFiles
    opening: Record | None = None  # the first `run` record, with the study and the rig
    planned: int = 0  # main trials
    trials: int = 0  # that have ended, practice included
    finished: bool = False
    recordings: list[str] = field(default_factory=list)  # EDF names that hold a trial

    @classmethod
    def read(cls, files: SessionFiles) -> "Journal":
        return cls.of(files, read_journal(files))

    @classmethod
    def of(cls, files: SessionFiles, records: list[Record]) -> "Journal":
        journal, recording = cls(files), None
        for record in records:
            kind = record["kind"]
            if kind == "trial_end":
                journal.trials += 1
            elif kind == "trial_start" and recording:
                journal.recordings.append(recording)
                recording = None
            elif kind == "recording":
                recording = record["name"]
            elif kind == "finished":
                journal.finished = True
            elif kind == "run":
                journal.opening = journal.opening or record
                journal.planned = record["planned"]
        return journal

    @property
    def columns(self) -> tuple[str, ...]:
        """Of the events file. They stay as they were when the session began."""
        return tuple((self.opening or {}).get("columns", FORMAT_1_EVENTS))

    @cached_property
    def settings(self) -> ExperimentSettings:
        """What the session was run with, before any level's own settings."""
        return stored_settings(self._opened()["terms"]["experiment"])

    @cached_property
    def rig(self) -> Rig:
        return Rig.model_validate(self._opened()["rig"])

    def on_host(self) -> list[str]:
        """The recordings that have yet to be fetched from the Host PC."""
        return [name for name in self.recordings if not self.files.edf(name).exists()]

    def progress(self) -> str:
        return f"{self.trials} trials, " + ("finished" if self.finished else "unfinished")

    def _opened(self) -> Record:
        if self.opening is None:
            raise TwodotError(f"{self.files.journal} is missing or empty. Restore it.")
        return self.opening
