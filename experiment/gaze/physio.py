"""Gaze as BIDS eye-tracking files."""

import gzip
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from twodot.files import atomic_path, write_json
from twodot.formats import dataset

from .recheck import RecordedTrial
from .recording import EYE_COLUMNS, Recording

Placed = Sequence[tuple[RecordedTrial, float]]  # each trial with its onset in the events file
_VALIDATION = r"!CAL VALIDATION (\w+) \w+ +(LEFT|RIGHT) +\w+ ERROR ([\d.]+) avg\. +([\d.]+) max"
_CHUNK_ROWS = 100_000


def validations(recordings: Sequence[Recording]) -> list[dict[str, Any]]:
    found = (re.match(_VALIDATION, text) for r in recordings for _, text in r.messages)
    return [
        {"type": m[1], "eye": m[2].lower(), "mean_deg": float(m[3]), "max_deg": float(m[4])}
        for m in found
        if m
    ]


def write_physio(
    root: Path, participant: str, recordings: Sequence[Recording], trials: Placed
) -> None:
    """A file an eye. BIDS wants even sampling, so the pauses between trials are rows of n/a."""
    events = dataset.events_path(root, participant)
    first = trials[0][0].recording
    eyes = [eye for eye in EYE_COLUMNS if any(eye in trial.recording.eyes for trial, _ in trials)]
    for number, eye in enumerate(eyes, 1):
        stem = events.name.replace("events.tsv", f"recording-eye{number}_physio")
        start_s = None
        with (
            atomic_path(events.with_name(f"{stem}.tsv.gz")) as partial,
            partial.open("wb") as raw,
            gzip.GzipFile("", "wb", compresslevel=4, fileobj=raw, mtime=0) as file,
        ):
            for rows in _rows(trials, eye, first.rate_hz):
                start_s = rows.index[0] / 1000 if start_s is None else start_s
                text = rows.round(1).to_csv(
                    sep="\t", header=False, na_rep="n/a", lineterminator="\n"
                )
                file.write(text.encode())
        sidecar = _sidecar(first, eye, [v for v in validations(recordings) if v["eye"] == eye])
        write_json(events.with_name(f"{stem}.json"), {"StartTime": start_s} | sidecar)


def _rows(trials: Placed, eye: str, rate_hz: float) -> Iterator[pd.DataFrame]:
    """Each trial is laid on the session's clock by its own onset, which takes out the drift."""
    following = None
    for trial, onset_s in trials:
        samples = trial.samples
        ticks = np.round((samples[:, 0] - samples[0, 0]) * rate_hz / 1000).astype(int)
        ticks += round((onset_s + (samples[0, 0] - trial.marks["fixation_onset"]) / 1000) * rate_hz)
        table = pd.DataFrame(samples[:, EYE_COLUMNS[eye]], index=ticks)
        table = table[~table.index.duplicated()]
        following = ticks[0] if following is None else following
        for start in range(following, ticks[-1] + 1, _CHUNK_ROWS):
            rows = table.reindex(range(start, min(start + _CHUNK_ROWS, ticks[-1] + 1)))
            yield rows.set_axis(rows.index * (1000 / rate_hz))
        following = max(following, ticks[-1] + 1)


def _sidecar(recording: Recording, eye: str, checks: list[dict[str, Any]]) -> dict[str, Any]:
    sidecar = {
        "TaskName": dataset.TASK,
        "PhysioType": "eyetrack",
        "Manufacturer": "SR-Research",
        "RecordedEye": eye,
        "SamplingFrequency": recording.rate_hz,
        "SampleCoordinateSystem": "gaze-on-screen",
        "Columns": ["timestamp", "x_coordinate", "y_coordinate", "pupil_size"],
        "timestamp": {"Description": "Time on the clock of the events file", "Units": "ms"},
        "x_coordinate": {"Description": "Gaze from the screen's left edge", "Units": "pixel"},
        "y_coordinate": {"Description": "Gaze from the screen's top edge", "Units": "pixel"},
        "pupil_size": {"Description": f"Pupil {recording.pupil}", "Units": "arbitrary"},
    }
    if checks:
        sidecar["CalibrationType"] = checks[-1]["type"]
        sidecar["AverageCalibrationError"] = round(np.mean([c["mean_deg"] for c in checks]), 3)
        sidecar["MaximalCalibrationError"] = max(check["max_deg"] for check in checks)
    return sidecar
