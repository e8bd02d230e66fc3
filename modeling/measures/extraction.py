"""One forward pass a picture feeds every measure; only what the measures return is kept."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from twodot.console import progress
from twodot.errors import TwodotError, name_some
from twodot.files import sha256
from twodot.formats.trialset import TrialSet

from .. import cache
from ..backbones import Backbone, Features
from ..backbones.hardware import enough_memory
from ..cache import Arrays as Arrays

MAX_IMAGE_PX = 2560 * 1600  # a whole large screen; attention's cost grows with the square of this
MAX_BATCH = 8
MAX_BATCH_PX = MAX_BATCH * 640 * 640  # COCO's photographs are at most that large


@dataclass(frozen=True)
class View:
    """One picture, as a measure sees it. It holds no label and no RT."""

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
        """Arrays with a row for each of the picture's trials, of one shape over all pictures."""


@dataclass(frozen=True)
class _Job:
    file: str
    rows: NDArray[np.intp]  # positions in the trial table
    entries: dict[str, Path | None]  # measure still to compute -> its file in the cache


def usable(trials: TrialSet, skip_missing: bool) -> TrialSet:
    """The trials whose images are there. An image too large to run is refused."""
    table = trials.trials
    if (huge := table["width_px"] * table["height_px"] > MAX_IMAGE_PX).any():
        raise TwodotError(
            f"{trials.source}: {name_some(table.loc[huge, 'file'].unique())} exceed(s) "
            f"{MAX_IMAGE_PX / 1e6:.1f} megapixels. Place the dots on images of the size shown."
        )
    return trials.with_images_present(skip_missing=skip_missing)


@enough_memory("lower batch_size under [modeling], or use --device cpu")
def extract(
    backbone: Backbone,
    trials: TrialSet,
    measures: Mapping[str, Measure],
    *,
    only: Mapping[str, str] | None = None,
    use_cache: bool = True,
    batch_size: int | None = None,
) -> dict[str, Arrays]:
    """Each measure's arrays, with a row for each of `trials.trials`, in its order.

    `only` limits a measure to one picture, by its file. Its arrays then come back as they are.
    """
    only = only or {}
    table = _Table(trials)
    results: dict[str, Arrays] = {name: {} for name in measures}

    def keep(name: str, rows: NDArray[np.intp], arrays: Arrays) -> None:
        if name in only:
            results[name] = arrays
            return
        for key, values in arrays.items():
            if key not in results[name]:
                shape = (len(trials.trials), *values.shape[1:])
                results[name][key] = np.empty(shape, values.dtype)
            results[name][key][rows] = values

    network = backbone.cache_key if use_cache else None
    by_shape = defaultdict(list)
    for file, rows in table.rows.items():
        wanted = {name: m for name, m in measures.items() if only.get(name, file) == file}
        entries: dict[str, Path | None] = dict.fromkeys(wanted)
        if network:
            entries = _entries(network, table, file, wanted)
        for name in wanted:
            if (arrays := cache.read(entries[name])) is not None:
                keep(name, rows, arrays)
                del entries[name]
        if entries:
            by_shape[backbone.input_shape(table.size(file))].append(_Job(file, rows, entries))

    batches = []
    for _, jobs in sorted(by_shape.items()):
        size = batch_size or _batch_size(backbone, table.size(jobs[0].file))
        batches += [jobs[start : start + size] for start in range(0, len(jobs), size)]
    for batch, pictures in progress(_decoded(trials, batches), backbone.name, len(batches)):
        for job, picture, features in zip(
            batch, pictures, backbone.features(pictures), strict=True
        ):
            if not features.tokens.isfinite().all():
                raise TwodotError(
                    f"{backbone.name} gives features that are not finite on "
                    f"{trials.image_path(job.file)}. Check its weights, or use float32."
                )
            masked = any(measures[name].uses_masks for name in job.entries)
            objects = table.objects(job.file) if masked else []
            view = View(picture, features, table.centers[job.rows], table.probes[job.rows], objects)
            for name, entry in job.entries.items():
                keep(name, job.rows, arrays := measures[name](view))
                cache.write(entry, arrays)
    return results


def _batch_size(backbone: Backbone, size: tuple[int, int]) -> int:
    """Fewer of large pictures: eight of the largest would take ConvNeXt-B 48 GB."""
    if not backbone.accelerated:
        return 1  # one picture already fills the cores, and more only spill the cache
    width, height = size
    return min(MAX_BATCH, max(1, MAX_BATCH_PX // (width * height)))


class _Table:
    """The trial table as arrays, since pandas is slow to ask once a picture."""

    def __init__(self, trials: TrialSet) -> None:
        frame = trials.trials
        self.trials = trials
        self.rows: dict[str, NDArray[np.intp]] = frame.groupby("file", sort=False).indices
        self.centers = frame[["center_x", "center_y"]].to_numpy(np.intp)
        self.probes = frame[["probe_x", "probe_y"]].to_numpy(np.intp)
        self._sizes = frame[["width_px", "height_px"]].to_numpy(np.intp)
        self._annotations = frame["center_annotation"].to_numpy()

    def size(self, file: str) -> tuple[int, int]:
        width, height = self._sizes[self.rows[file][0]].tolist()
        return width, height

    def objects(self, file: str) -> list[NDArray[np.bool_] | None]:
        annotations = self._annotations[self.rows[file]]
        masks = {name: self.trials.mask(name) for name in pd.unique(annotations)}
        for name, mask in masks.items():
            if mask is not None and mask.shape[::-1] != self.size(file):
                raise TwodotError(
                    f"{self.trials.mask_file}: mask {name} is not the size of {file}. "
                    "Use the annotations that the dots were placed with."
                )
        return [masks[name] for name in annotations]


def _entries(
    network: str, table: _Table, file: str, measures: Mapping[str, Measure]
) -> dict[str, Path | None]:
    rows = table.rows[file]
    dots = table.size(file), table.centers[rows].tolist(), table.probes[rows].tolist()
    common = network, sha256(table.trials.image_path(file)), dots
    masks = []
    if any(measure.uses_masks for measure in measures.values()):
        masks = [m if m is None else cache.digest(np.packbits(m.T)) for m in table.objects(file)]
    return {
        name: cache.entry("features", common, measure, masks if measure.uses_masks else None)
        for name, measure in measures.items()
    }


def _decoded(
    trials: TrialSet, batches: list[list[_Job]]
) -> Iterator[tuple[list[_Job], list[Image.Image]]]:
    """Each batch with its pictures, decoding the next while this one is in the network."""

    def decode(batch: list[_Job]) -> list[Image.Image]:
        return [trials.load_image(job.file) for job in batch]

    if not batches:
        return
    with ThreadPoolExecutor(1) as thread:
        ahead = thread.submit(decode, batches[0])
        for batch, following in zip(batches, [*batches[1:], []], strict=True):
            pictures, ahead = ahead.result(), thread.submit(decode, following)
            yield batch, pictures
