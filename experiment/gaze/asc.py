"""Reading the text that SR Research's edf2asc makes of an EDF file."""

import codecs
import io
import math
import re
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from twodot.errors import TwodotError

from .recording import EYE_COLUMNS, Blink, Fixation, Recording, Saccade

_NOT_A_SAMPLE = re.compile(rb"\n([^0-9\n][^\n]*)")
_EYES = {"L": "left", "R": "right"}
_CONVERT_AGAIN = (
    "Convert the EDF file again with edf2asc's defaults, or move this ASC file to another folder, "
    "so that twodot reads the EDF file."
)


class _Run(NamedTuple):
    """Lines of samples between two other lines, as places in the file."""

    eyes: tuple[str, ...]
    start: int
    end: int


def read_asc(path: Path) -> Recording:
    text = b"\n" + path.read_bytes().removeprefix(codecs.BOM_UTF8)
    recording, runs, start = Recording(), [], 0
    eyes: tuple[str, ...] = ()  # of the samples that are flowing
    for line in _NOT_A_SAMPLE.finditer(text):
        runs.append(_Run(eyes, start, line.start()))
        start = line.end()
        try:
            eyes = _take_line(recording, line[1].decode(errors="replace").split(), eyes)
        except (ValueError, LookupError) as error:
            _refuse(path, text.count(b"\n", 0, start), error)
    runs.append(_Run(eyes, start, len(text)))
    runs = [run for run in runs if run.eyes and run.end - run.start > 2]
    if runs:
        alike = groupby(runs, key=lambda run: run.eyes)
        recording.set_samples(np.concatenate([_samples(path, text, list(own)) for _, own in alike]))
    if not recording.messages:
        raise TwodotError(f"{path} holds no EyeLink messages. {_CONVERT_AGAIN}")
    if not runs and any(text == "fixation_onset" for _, text in recording.messages):
        raise TwodotError(f"{path} holds trials but no samples. {_CONVERT_AGAIN}")
    return recording


def _take_line(recording: Recording, words: list[str], eyes: tuple[str, ...]) -> tuple[str, ...]:
    match words:
        case ["MSG", time, *text]:
            recording.add_message(float(time), " ".join(text))
        case ["EFIX", eye, *cells]:
            start, end, _, x, y = _numbers(cells, 5)
            recording.events.append(Fixation(_EYES[eye], start, end, x, y))
        case ["ESACC", eye, *cells]:
            start, end, _, *places = _numbers(cells, 7)
            recording.events.append(Saccade(_EYES[eye], start, end, *places))
        case ["EBLINK", eye, *cells]:
            recording.events.append(Blink(_EYES[eye], *_numbers(cells, 2)))
        case ["BUTTON", time, button, "1"]:
            recording.presses.append((float(time), int(button)))
        case ["PUPIL", "AREA" | "DIAMETER" as kind]:
            recording.pupil = kind.lower()
        case ["SAMPLES" | "EVENTS" as what, kind, *_] if kind != "GAZE":
            raise ValueError(f"its {what.lower()} are {kind}, not GAZE")
        case ["SAMPLES", *rest]:
            recording.rate_hz = float(rest[rest.index("RATE") + 1])
            eyes = tuple(eye for eye in EYE_COLUMNS if eye.upper() in rest)
            recording.eyes.update(eyes)
        case ["END", *_]:
            return ()
    return eyes


def _numbers(cells: list[str], count: int) -> list[float]:
    if len(cells) < count:
        raise ValueError("it is cut short")
    return [math.nan if cell == "." else float(cell) for cell in cells[:count]]


def _samples(path: Path, text: bytes, runs: list[_Run]) -> NDArray[np.float64]:
    """The samples of runs that have the same eyes, parsed at once."""
    eyes = runs[0].eyes
    count = 1 + 3 * len(eyes)
    try:
        values = pd.read_csv(
            io.BytesIO(b"".join(text[run.start : run.end] for run in runs)),
            sep=r"\s+",
            header=None,
            usecols=range(count),
            dtype=float,
            na_values=["."],
            keep_default_na=False,
        ).to_numpy()
    except ValueError as error:
        for run in runs:  # pandas doesn't say where
            for number, line in enumerate(text[run.start : run.end].split(b"\n")):
                try:
                    if cells := line.decode(errors="replace").split():
                        _numbers(cells, count)
                except ValueError as cause:
                    _refuse(path, text.count(b"\n", 0, run.start) + number, cause)
        raise TwodotError(f"{path} can't be read ({error}). {_CONVERT_AGAIN}") from error
    samples = np.full((len(values), 7), np.nan)
    samples[:, 0] = values[:, 0]
    for place, eye in enumerate(eyes):
        samples[:, EYE_COLUMNS[eye]] = values[:, 1 + 3 * place : 4 + 3 * place]
    return samples


def _refuse(path: Path, line: int, error: Exception) -> NoReturn:
    raise TwodotError(f"{path}, line {line}, can't be read ({error}). {_CONVERT_AGAIN}") from error
