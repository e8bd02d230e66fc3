"""Where each file of a dataset lies."""

import re
from dataclasses import dataclass
from pathlib import Path

from ...errors import TwodotError
from ..manifest import MANIFEST, Manifest, read_manifest

KIND = "dataset"
TASK = "twodot"
MANIFEST_FOLDER = "code"  # BIDS allows no file of ours at the top
PARTICIPANTS = "participants.tsv"
SOURCE = "sourcedata"
JOURNAL = "journal.jsonl"


@dataclass(frozen=True)
class SessionFiles:
    """The files of one session. `session` is None in a study without sessions."""

    root: Path
    participant: str  # without "sub-"
    session: str | None = None  # without "ses-"

    def __str__(self) -> str:
        return self.participant + (f" (session {self.session})" if self.session else "")

    @property
    def label(self) -> str:
        """Such as sub-01, or sub-01_ses-2."""
        return f"sub-{self.participant}" + (f"_ses-{self.session}" if self.session else "")

    @property
    def stem(self) -> str:
        """How the name of each of its BIDS files begins."""
        return f"{self.label}_task-{TASK}"

    def under(self, top: str) -> Path:
        """Its folder in one of the dataset's top folders, or in the dataset itself."""
        return self.root.joinpath(top, *self.label.split("_"))

    @property
    def beh(self) -> Path:
        return self.under("") / "beh"

    @property
    def events(self) -> Path:
        return self.beh / f"{self.stem}_events.tsv"

    @property
    def sidecar(self) -> Path:
        return self.events.with_suffix(".json")

    @property
    def source(self) -> Path:
        return self.under(SOURCE)

    @property
    def journal(self) -> Path:
        return self.source / JOURNAL

    def edf(self, name: str) -> Path:
        return self.source / f"{name}.edf"

    def derived(self, pipeline: str) -> Path:
        return self.under(f"derivatives/{pipeline}")

    def folders(self) -> list[Path]:
        """All folders that can hold its data. With no session, those of the whole participant."""
        pipelines = sorted(path.name for path in self.root.glob("derivatives/*"))
        return [self.under(""), self.source, *map(self.derived, pipelines)]


def events_path(root: Path, participant: str, session: str | None = None) -> Path:
    return SessionFiles(root, participant, session).events


def participants_on_disk(root: Path) -> list[str]:
    """Everyone who has a folder, whatever participants.tsv says."""
    folders = [*root.glob("sub-*/"), *root.glob(f"{SOURCE}/sub-*/")]
    return sorted({folder.name.removeprefix("sub-") for folder in folders})


def sessions_on_disk(root: Path, participant: str) -> list[SessionFiles]:
    """The participant's sessions that have a journal or a folder of events."""
    person = SessionFiles(root, participant)
    folders = [*person.under("").glob("ses-*/"), *person.source.glob("ses-*/")]
    labels = sorted({folder.name.removeprefix("ses-") for folder in folders})
    found = [SessionFiles(root, participant, label) for label in labels]
    if person.journal.exists() or person.beh.exists():
        found.append(person)
    return found


def bids_label(text: str, prefix: str, what: str) -> str:
    """An id as the user typed it, checked, and without its prefix."""
    label = text.removeprefix(prefix)
    if not re.fullmatch("[A-Za-z0-9]{1,32}", label):
        raise TwodotError(f"{text!r} can't be {what}. Use 1 to 32 letters and digits.")
    return label


def has_manifest(root: Path) -> bool:
    return (root / MANIFEST_FOLDER / MANIFEST).is_file()


def is_dataset(root: Path) -> bool:
    return (root / "dataset_description.json").is_file() or has_manifest(root)


def open_manifest(root: Path) -> Manifest:
    if has_manifest(root):
        return read_manifest(root / MANIFEST_FOLDER, KIND)
    if any(root.glob(f"{SOURCE}/sub-*/**/{JOURNAL}")):
        raise TwodotError(f"{root} has lost {MANIFEST_FOLDER}/{MANIFEST}. {restore_advice(root)}")
    cause = "is not a twodot dataset" if root.exists() else "doesn't exist"
    raise TwodotError(f"{root} {cause}. Give the folder that you gave to `twodot run` as --out.")


def restore_advice(root: Path) -> str:
    return f"Run `twodot restore {root}`, which deletes nothing."
