"""Text files that grow by whole lines."""

import csv
import io
import os
from collections.abc import Iterable
from pathlib import Path

from twodot.files import sync_folder
from twodot.tables import inert

MISSING = "n/a"


def tsv_line(cells: Iterable[object]) -> str:
    """A line of a BIDS table. Text stays in its cell, and stays text in a spreadsheet."""
    line = io.StringIO()
    csv.writer(line, delimiter="\t", lineterminator="\n").writerow(map(_cell, cells))
    return line.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return inert(" ".join(value.split())) or MISSING
    return MISSING if value is None else value


class GrowingFile:
    """Each addition is on disk in full when `add` returns, and undone if `add` fails."""

    def __init__(self, path: Path, *, durable: bool = True) -> None:
        self.path, self._durable = path, durable
        self._size = 0
        if path.exists():  # a power cut can leave part of a line
            self._size = path.read_bytes().rfind(b"\n") + 1

    @property
    def is_empty(self) -> bool:
        return self._size == 0

    def add(self, text: str) -> None:
        data = text.encode()
        if self.is_empty:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch()
            if self._durable:
                for folder in self.path.parents[:3]:
                    sync_folder(folder)
        with self.path.open("rb+", buffering=0) as file:
            try:
                file.truncate(file.seek(self._size))
                while file.tell() < self._size + len(data):
                    file.write(data[file.tell() - self._size :])
                if self._durable:
                    os.fsync(file.fileno())
            except OSError:
                file.truncate(self._size)
                raise
        self._size += len(data)
