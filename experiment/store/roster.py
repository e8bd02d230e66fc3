"""participants.tsv: who has run, and in which slot."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from twodot.errors import TwodotError, name_some
from twodot.files import read_json, write_json, write_text
from twodot.formats import dataset
from twodot.tables import read_table

from . import columns
from .journal import source_folder
from .lines import MISSING, tsv_line

Person = dict[str, str]
STATUSES = {status: status for status in columns.PARTICIPANTS["status"]["Levels"]}
WITHDRAWN = f"{dataset.MANIFEST_FOLDER}/withdrawn.json"


def participant_id(text: str) -> str:
    label = text.removeprefix("sub-")
    if not re.fullmatch("[A-Za-z0-9]{1,32}", label):
        raise TwodotError(f"{text!r} can't be a participant's id. Use 1 to 32 letters and digits.")
    return label


def _lock(root: Path, name: str, timeout_s: float) -> FileLock:
    """The system frees it when a process dies, so a crash leaves nothing to clean up."""
    (folder := root / ".locks").mkdir(parents=True, exist_ok=True)
    return FileLock(folder / f".{name}", timeout=timeout_s)


@contextmanager
def participant_lock(root: Path, participant: str) -> Iterator[None]:
    try:
        held = _lock(root, f"sub-{participant.lower()}", timeout_s=0).acquire()
    except Timeout:
        raise TwodotError(
            f"Another twodot is at work on participant {participant} in {root}. Let it finish."
        ) from None
    with held:
        yield


class Roster:
    """The table, by id without "sub-". Columns that a lab has added are kept."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.people: dict[str, Person] = {}
        self.withdrawn: list[str] = []
        self._headers = {name: name for name in ("participant_id", *columns.PARTICIPANTS)}
        if (root / WITHDRAWN).exists():
            self.withdrawn = read_json(root / WITHDRAWN)
        if (root / dataset.PARTICIPANTS).exists():
            self._read(root / dataset.PARTICIPANTS)

    def _read(self, path: Path) -> None:
        table = read_table(path, dataset.PARTICIPANT_COLUMNS)
        table.require(*dataset.PARTICIPANT_COLUMNS)
        self._headers = self._headers | {
            k: v for k, v in table.headers.items() if k not in self._headers
        }
        slots, statuses = table.numbers("slot"), table.choices("status", STATUSES)
        hands = table.choices("same_hand", {"left": "left", "right": "right"})
        for row, cells in table.cells.iterrows():
            if not (slots[row] >= 1 and slots[row] % 1 == 0):
                table.fail(row, "slot", "expected a whole number from 1.")
            name = re.fullmatch("(?i:sub-)([A-Za-z0-9]+)", cells["participant_id"])
            if not name or name[1] in self.people:
                table.fail(row, "participant_id", "expected an id such as sub-01, listed once.")
            self.people[name[1]] = dict(cells) | {
                "slot": str(int(slots[row])),
                "status": statuses[row],
                "same_hand": hands[row],
            }

    @classmethod
    @contextmanager
    def editing(cls, root: Path) -> Iterator["Roster"]:
        """Read, change and write the table while no other process can."""
        with _lock(root, "participants", timeout_s=60):
            roster = cls(root)
            yield roster
            roster.write()

    def write(self) -> None:
        if self.withdrawn:
            write_json(self.root / WITHDRAWN, self.withdrawn)
        lines = [tsv_line(self._headers.values())]
        for name, person in self.people.items():
            cells = person | {"participant_id": f"sub-{name}"}
            lines.append(tsv_line(cells.get(column, MISSING) for column in self._headers))
        write_text(self.root / dataset.PARTICIPANTS, "".join(lines))

    def person(self, participant: str) -> Person:
        if participant not in self.people:
            raise TwodotError(
                f"{self.root} has no participant {participant}. "
                f"It has {name_some(self.people, 20) or 'nobody yet'}."
            )
        return self.people[participant]

    @property
    def holders(self) -> dict[int, str]:
        """Who holds each slot that is taken."""
        people = self.people.items()
        return {int(p["slot"]): name for name, p in people if p["status"] == "included"}

    @property
    def next_slot(self) -> int:
        taken = self.holders
        return next(slot for slot in count(1) if slot not in taken)

    def check_new(self, participant: str) -> None:
        # Case-blind, since Windows and macOS would put "a1" and "A1" in one folder.
        if participant.lower() in map(str.lower, self.withdrawn):
            raise TwodotError(f"Participant {participant} withdrew from {self.root}. Use a new id.")
        folders = (self.root / f"sub-{participant}", source_folder(self.root, participant))
        if participant.lower() in map(str.lower, self.people) or any(f.exists() for f in folders):
            raise TwodotError(
                f"The id {participant} has been used in {self.root}. Go on with that session with "
                "--resume, or choose another id."
            )

    def choose_slot(self, slot: int | None, replaces: str | None, *, pilot: bool) -> int:
        if replaces is not None:
            if slot is not None or pilot:
                raise TwodotError("--replaces goes with neither --slot nor --pilot. Drop one.")
            if (replaced := self.person(replaces))["status"] != "excluded":
                raise TwodotError(
                    f"Participant {replaces} is not excluded. First run: "
                    f"twodot exclude {self.root} {replaces} --reason TEXT"
                )
            slot = int(replaced["slot"])
        if slot is None:
            return self.next_slot
        if slot < 1:
            raise TwodotError(f"--slot is {slot}, but slots count from 1.")
        if not pilot and slot in self.holders:
            raise TwodotError(
                f"Slot {slot} in {self.root} is held by {self.holders[slot]}. "
                f"The next free one is {self.next_slot}."
            )
        return slot

    def add_note(self, participant: str, note: str) -> None:
        person = self.person(participant)
        notes = (person.get("notes", ""), note.strip())
        person["notes"] = " | ".join(text for text in notes if text not in ("", MISSING))
