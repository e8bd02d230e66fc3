"""One forward pass an image feeds every measure; only what the measures return is kept."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image
from safetensors import SafetensorError
from safetensors.numpy import load, save

from twodot import __version__
from twodot.console import progress
from twodot.errors import TwodotError
from twodot.files import atomic_path, cache_folder, sha256
from twodot.formats.trialset import TrialSet

from .backbones import Features

CACHE_VERSION = 1  # raise it when features or measures change within a release
ACCELERATOR_BATCH = 8  # on a CPU, one image already fills the cores, and more only spill the cache

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class View:
    """One image, as a measure sees it. It holds no label and no RT."""

    picture: Image.Image
    features: Features
    centers: NDArray[np.intp]  # (trials, 2) as x, y
    probes: NDArray[np.intp]
    objects: list[NDArray[np.bool_] | None]  # a trial's center object, for measures that use masks


class Measure(Protocol):
    """A frozen dataclass will do: its `repr` must hold all that its result depends on."""

    @property
    def uses_masks(self) -> bool: ...

    def __call__(self, view: View) -> Arrays:
        """Arrays with a row for each of the image's trials, of one shape over all images."""


class FeatureSource(Protocol):
    """A backbone, or a baseline without a network."""

    @property
    def name(self) -> str: ...

    @property
    def cache_key(self) -> str | None: ...

    @property
    def accelerated(self) -> bool: ...

    def input_shape(self, size: tuple[int, int]) -> tuple[int, int]: ...

    def features(self, images: list[Image.Image]) -> list[Features]: ...


@dataclass(frozen=True)
class _Job:
    image: str
    rows: NDArray[np.intp]  # positions in the trial table
    entries: dict[str, Path | None]  # measure still to compute -> its file in the cache


def extract(
    source: FeatureSource,
    trials: TrialSet,
    measures: Mapping[str, Measure],
    *,
    cache: bool = True,
    batch_size: int | None = None,
) -> dict[str, Arrays]:
    """Each measure's arrays, with a row for each of `trials.trials`, in its order."""
    table = _Table(trials)
    results: dict[str, Arrays] = {name: {} for name in measures}

    def keep(name: str, rows: NDArray[np.intp], arrays: Arrays) -> None:
        for key, values in arrays.items():
            if key not in results[name]:
                shape = (len(trials.trials), *values.shape[1:])
                results[name][key] = np.empty(shape, values.dtype)
            results[name][key][rows] = values

    by_shape = defaultdict(list)
    for image, rows in table.rows.items():
        entries = _entries(source, table, image, measures) if cache else dict.fromkeys(measures)
        for name in measures:
            if (arrays := _read(entries[name])) is not None:
                keep(name, rows, arrays)
                del entries[name]
        if entries:
            by_shape[source.input_shape(table.size(image))].append(_Job(image, rows, entries))

    size = batch_size or (ACCELERATOR_BATCH if source.accelerated else 1)
    batches = [
        jobs[start : start + size]
        for _, jobs in sorted(by_shape.items())
        for start in range(0, len(jobs), size)
    ]
    for batch, pictures in progress(_decoded(trials, batches), source.name, len(batches)):
        for job, picture, features in zip(batch, pictures, source.features(pictures), strict=True):
            if not features.tokens.isfinite().all():
                raise TwodotError(
                    f"{source.name} gives features that are not finite on "
                    f"{trials.image_path(job.image)}. Check its weights, or use float32."
                )
            masked = any(measures[name].uses_masks for name in job.entries)
            objects = table.objects(job.image) if masked else []
            view = View(picture, features, table.centers[job.rows], table.probes[job.rows], objects)
            for name, entry in job.entries.items():
                keep(name, job.rows, arrays := measures[name](view))
                _write(entry, arrays)
    return results


class _Table:
    """The trial table as arrays, since pandas is slow to ask once an image."""

    def __init__(self, trials: TrialSet) -> None:
        frame = trials.trials
        self.trials = trials
        self.rows: dict[str, NDArray[np.intp]] = frame.groupby("image", sort=False).indices
        self.centers = frame[["center_x", "center_y"]].to_numpy(np.intp)
        self.probes = frame[["probe_x", "probe_y"]].to_numpy(np.intp)
        self._sizes = frame[["width_px", "height_px"]].to_numpy(np.intp)
        self._annotations = frame["center_annotation"].to_numpy()

    def size(self, image: str) -> tuple[int, int]:
        width, height = self._sizes[self.rows[image][0]].tolist()
        return width, height

    def objects(self, image: str) -> list[NDArray[np.bool_] | None]:
        annotations = self._annotations[self.rows[image]]
        masks = {name: self.trials.mask(name) for name in pd.unique(annotations)}
        for name, mask in masks.items():
            if mask is not None and mask.shape[::-1] != self.size(image):
                raise TwodotError(
                    f"{self.trials.mask_file}: mask {name} is not the size of image {image}. "
                    "Use the annotations that the dots were placed with."
                )
        return [masks[name] for name in annotations]


def _entries(
    source: FeatureSource, table: _Table, image: str, measures: Mapping[str, Measure]
) -> dict[str, Path | None]:
    """An entry's name hashes all that it depends on, so a stale one is never found."""
    if source.cache_key is None:
        return dict.fromkeys(measures)
    rows = table.rows[image]
    dots = [table.size(image), table.centers[rows].tolist(), table.probes[rows].tolist()]
    common = [CACHE_VERSION, __version__, sha256(table.trials.image_path(image)), dots]
    masks = []
    if any(measure.uses_masks for measure in measures.values()):
        masks = [m if m is None else _digest(np.packbits(m.T).data) for m in table.objects(image)]
    folder = cache_folder() / "features" / _digest(source.cache_key.encode())
    entries: dict[str, Path | None] = {}
    for name, measure in measures.items():
        key = json.dumps([*common, repr(measure), masks if measure.uses_masks else None])
        entries[name] = folder / f"{_digest(key.encode())}.safetensors"
    return entries


def _digest(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _read(entry: Path | None) -> Arrays | None:
    """None for an entry that is absent or damaged; it is then computed again."""
    if entry is None:
        return None
    try:
        arrays: Arrays = load(entry.read_bytes())
    except (OSError, SafetensorError):
        return None
    stored = arrays.pop("checksum", np.empty(0, np.uint8))
    return arrays if np.array_equal(stored, _checksum(arrays)) else None


def _write(entry: Path | None, arrays: Arrays) -> None:
    if entry is not None:
        packed = {key: np.ascontiguousarray(values) for key, values in arrays.items()}
        with atomic_path(entry) as partial:
            partial.write_bytes(save({**packed, "checksum": _checksum(packed)}))


def _checksum(arrays: Arrays) -> NDArray[np.uint8]:
    content = b"".join(arrays[key].tobytes() for key in sorted(arrays))
    return np.frombuffer(hashlib.sha256(content).digest(), np.uint8)


def _decoded(
    trials: TrialSet, batches: list[list[_Job]]
) -> Iterator[tuple[list[_Job], list[Image.Image]]]:
    """Each batch with its pictures, decoding the next while this one is in the network."""

    def decode(batch: list[_Job]) -> list[Image.Image]:
        return [trials.load_image(job.image) for job in batch]

    if not batches:
        return
    with ThreadPoolExecutor(1) as thread:
        ahead = thread.submit(decode, batches[0])
        for batch, following in zip(batches, [*batches[1:], []], strict=True):
            pictures, ahead = ahead.result(), thread.submit(decode, following)
            yield batch, pictures
