"""The BIDS dataset that `run` and `simulate` write and `analyze` reads."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import pandas as pd

from ..tables import Table, read_table
from .manifest import Manifest, read_manifest

KIND = "dataset"
TASK = "twodot"
MANIFEST_FOLDER = "code"  # BIDS allows no file of ours at the top
PARTICIPANTS = "participants.tsv"


class Outcome(StrEnum):
    CORRECT = "correct"
    ERROR = "error"
    FIXATION_BREAK = "fixation_break"
    BLINK = "blink"
    TRACK_LOSS = "track_loss"
    BOTH_BUTTONS = "both_buttons"
    TIMEOUT = "timeout"
    INTERRUPTED = "interrupted"


# The events file's columns that an analysis relies on; its sidecar explains all of them.
EVENT_TEXT = ("trial", "image", "phase", "relation", "distance", "response", "outcome")
EVENT_NUMBERS = (
    "onset",  # s from the session's start to the fixation phase
    "duration",  # s
    "response_time",  # s from the scene's first flip
    "block",  # 0 is practice
    "center_x",
    "center_y",
    "probe_x",
    "probe_y",
    "onset_uncertain",  # 1 if the scene's first flip was late, so that the RT is in doubt
    "dropped_frames",
    "drift_error_deg",  # this trial's drift check
    "validation_error_deg",  # mean error of the last validation
)
# `status` is included, pilot or excluded; `same_hand` is left or right.
PARTICIPANT_COLUMNS = ("participant_id", "slot", "same_hand", "status", "reason")


def events_path(root: Path, participant: str) -> Path:
    subject = f"sub-{participant}"
    return root / subject / "beh" / f"{subject}_task-{TASK}_events.tsv"


def is_dataset(root: Path) -> bool:
    return (root / "dataset_description.json").is_file()


@dataclass(frozen=True)
class Dataset:
    """Both tables have `participant`, the id without "sub-", and hold everyone, whatever status."""

    root: Path
    manifest: Manifest
    participants: pd.DataFrame
    events: pd.DataFrame  # in the order shown


def read_dataset(root: Path) -> Dataset:
    manifest = read_manifest(root / MANIFEST_FOLDER, KIND)
    table = read_table(root / PARTICIPANTS, PARTICIPANT_COLUMNS)
    table.require(*PARTICIPANT_COLUMNS)
    people = table.cells.assign(participant=table.text("participant_id").str.removeprefix("sub-"))
    sessions = [
        _events(read_table(path, EVENT_TEXT)).assign(participant=participant)
        for participant in people["participant"]
        if (path := events_path(root, participant)).exists()
    ]
    columns = ["participant", *EVENT_TEXT, *EVENT_NUMBERS]
    events = pd.concat(sessions, ignore_index=True) if sessions else pd.DataFrame(columns=columns)
    return Dataset(root, manifest, people.reset_index(drop=True), events)


def _events(table: Table) -> pd.DataFrame:
    table.require(*EVENT_TEXT, *EVENT_NUMBERS)
    return table.cells.assign(**{column: table.numbers(column) for column in EVENT_NUMBERS})
