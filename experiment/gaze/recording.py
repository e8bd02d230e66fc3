"""An EyeLink recording, read from its EDF file or from edf2asc's text."""

import ctypes
import math
import os
import re
from array import array
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twodot.errors import TwodotError

EYE_COLUMNS = {"left": slice(1, 4), "right": slice(4, 7)}  # x, y and pupil size
_NO_EYE = (math.nan,) * 3
_CONVERT_AGAIN = (
    "Convert the EDF file again with edf2asc's defaults, or move this file away to have the EDF "
    "read."
)
_EDF_MISSING = 1e8
_EDF_MESSAGE, _EDF_BUTTON, _EDF_RECORDING, _EDF_SAMPLE = 24, 25, 30, 200


@dataclass
class Recording:
    """Times are the tracker's, in ms; positions are screen pixels, NaN where an eye is missing."""

    rate_hz: float = 0
    eyes: set[str] = field(default_factory=set)
    pupil: str = "area"
    messages: list[tuple[float, str]] = field(default_factory=list)
    presses: list[tuple[float, int]] = field(default_factory=list)  # of the Host's buttons
    values: "array[float]" = field(default_factory=lambda: array("d"))  # seven a sample

    @cached_property
    def samples(self) -> NDArray[np.float64]:
        """A row a sample: its time, then EYE_COLUMNS."""
        samples = np.frombuffer(self.values).reshape(-1, 7)
        samples[1:, 0] += 0.5 * (np.diff(samples[:, 0]) == 0)  # at 2000 Hz, two share a stamp
        for columns in EYE_COLUMNS.values():
            eye = samples[:, columns]
            eye[~(np.abs(eye[:, :2]) < _EDF_MISSING).all(axis=1)] = np.nan
        return samples

    def between(self, start_ms: float, end_ms: float) -> NDArray[np.float64]:
        first, last = np.searchsorted(self._times, [start_ms, end_ms])
        return self.samples[first:last]

    @cached_property
    def _times(self) -> NDArray[np.float64]:
        return np.ascontiguousarray(self.samples[:, 0])

    def add_message(self, time_ms: float, text: str) -> None:
        """A leading integer says how long before the message its event was."""
        if offset := re.match(r"(-?\d+)\s+(\D.*)", text):
            time_ms, text = time_ms - int(offset[1]), offset[2]
        self.messages.append((time_ms, text.strip()))


def read_recording(path: Path) -> Recording:
    return _read_edf(path) if path.suffix.lower() == ".edf" else _read_asc(path)


def _read_asc(path: Path) -> Recording:
    recording = Recording()
    eyes: list[str] = []  # of the samples that are flowing
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            try:
                if eyes and line[0].isdigit():
                    cells = line.split()[: 1 + 3 * len(eyes)]
                    if len(cells) < 1 + 3 * len(eyes):
                        raise ValueError("the sample is cut short")
                    values = [math.nan if cell == "." else float(cell) for cell in cells]
                    if len(eyes) == 1:
                        at = 1 if eyes == ["right"] else 4
                        values[at:at] = _NO_EYE
                    recording.values.extend(values)
                elif words := line.split():
                    eyes = _take_asc_event(recording, words, eyes)
            except (ValueError, IndexError) as error:
                raise TwodotError(
                    f"{path}, line {number}, can't be read ({error}). {_CONVERT_AGAIN}"
                ) from error
    if not recording.messages:
        raise TwodotError(f"{path} holds no EyeLink messages. {_CONVERT_AGAIN}")
    if not recording.values and any(text == "fixation_onset" for _, text in recording.messages):
        raise TwodotError(f"{path} holds trials but no samples. {_CONVERT_AGAIN}")
    return recording


def _take_asc_event(recording: Recording, words: list[str], eyes: list[str]) -> list[str]:
    match words:
        case ["MSG", time, *text]:
            recording.add_message(float(time), " ".join(text))
        case ["BUTTON", time, button, "1"]:
            recording.presses.append((float(time), int(button)))
        case ["PUPIL", "AREA" | "DIAMETER" as kind]:
            recording.pupil = kind.lower()
        case ["SAMPLES", kind, *rest]:
            if kind != "GAZE":
                raise ValueError(f"its samples are {kind}, not GAZE")
            recording.rate_hz = float(rest[rest.index("RATE") + 1])
            eyes = [eye for eye in EYE_COLUMNS if eye.upper() in rest]
            recording.eyes.update(eyes)
        case ["END", *_]:
            return []
    return eyes


def _read_edf(path: Path) -> Recording:
    # eyelinkio's own reader closes up the pauses between trials, and so loses the true times.
    from eyelinkio.edf import _edf2py as edfapi

    failed = ctypes.c_int(1)
    handle = edfapi.edf_open_file(os.fsencode(path), 2, 1, 1, ctypes.byref(failed))
    if not handle or failed.value:
        raise TwodotError(
            f"{path} can't be read as an EDF file. Move it away and fetch it again with --fetch, "
            "or put an ASC file from `edf2asc -failsafe` beside it."
        )
    recording, left, right = Recording(), False, False
    try:
        while kind := edfapi.edf_get_next_data(handle):
            item = edfapi.edf_get_float_data(handle).contents
            if kind == _EDF_SAMPLE:
                sample = item.fs
                x, y, pupil = sample.gx, sample.gy, sample.pa
                recording.values.append(sample.time)
                recording.values.extend((x[0], y[0], pupil[0]) if left else _NO_EYE)
                recording.values.extend((x[1], y[1], pupil[1]) if right else _NO_EYE)
            elif kind == _EDF_RECORDING and item.rec.state:
                left, right = bool(item.rec.eye & 1), bool(item.rec.eye & 2)
                recording.eyes.update(["left"] * left + ["right"] * right)
                recording.rate_hz = item.rec.sample_rate
                recording.pupil = "diameter" if item.rec.pupil_type else "area"
            else:
                _take_edf_event(recording, kind, item.fe)
    finally:
        edfapi.edf_close_file(handle)
    return recording


def _take_edf_event(recording: Recording, kind: int, event: Any) -> None:
    if kind == _EDF_MESSAGE:
        text = event.message.contents  # two bytes of length, then the characters
        data = ctypes.string_at(ctypes.addressof(text) + 2, text.len).rstrip(b"\0")
        recording.add_message(event.sttime, data.decode(errors="replace"))
    elif kind == _EDF_BUTTON:
        pressed = event.buttons >> 8 & event.buttons  # changes in the high byte, states in the low
        recording.presses += [(event.sttime, bit + 1) for bit in range(8) if pressed >> bit & 1]
