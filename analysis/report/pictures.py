"""The scenes, with their dots."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from PIL import Image

from twodot.conditions import CONDITIONS
from twodot.errors import TwodotError, name_some
from twodot.formats.trialset import TrialSet

from ..responses import condition_of

LONGEST_PX = 360
# The paper shows the 50th, 100th, 150th and 200th of 255 trials.
EXAMPLE_QUANTILES = np.array([50, 100, 150, 200]) / 255


def load_pictures(
    trials: TrialSet | None, images: Iterable[str], *, skip_missing: bool
) -> tuple[dict[str, Image.Image], list[str]]:
    """Small copies of those images that the set has, and a note on any that are missing."""
    if trials is None or trials.image_folder is None:
        return {}, []
    shown = replace(trials, trials=trials.trials[trials.trials["image"].isin(list(images))])
    paths = {image: shown.image_path(image) for image in shown.trials["image"].unique()}
    present = [image for image, path in paths.items() if path.is_file()]
    notes = []
    if missing := [path.name for path in paths.values() if not path.is_file()]:
        problem = f"{len(missing)} of {len(paths)} images are not in"
        if not skip_missing:
            raise TwodotError(
                f"{problem} {trials.image_folder}: {name_some(missing)}. Add them, or analyse "
                "their trials without pictures with --skip-missing."
            )
        notes = [f"{problem} the image folder. Their trials are analysed, but have no picture."]

    def load(image: str) -> Image.Image:
        picture = shown.load_image(image)
        picture.thumbnail((LONGEST_PX, LONGEST_PX), Image.Resampling.HAMMING)
        return picture

    with ThreadPoolExecutor(4) as pool:
        return dict(zip(present, pool.map(load, present), strict=True)), notes


def example_trials(trials: pd.DataFrame, pictured: Iterable[str]) -> pd.DataFrame:
    """Up to four trials a condition, by rank of mean RT; the nearest that has a picture."""
    timed = trials.dropna(subset=["mean_rt_ms", "probe_x"]).sort_values("mean_rt_ms")
    groups = timed.groupby(condition_of(timed))
    ranked = timed.assign(rank=groups.cumcount() + 1, of=groups["image"].transform("size"))
    ranked = ranked[ranked["image"].isin(list(pictured))].assign(condition=condition_of)
    chosen: list[str] = []
    for _, rows in ranked.groupby("condition"):
        for quantile in EXAMPLE_QUANTILES[: len(rows)]:
            gap = (rows["rank"] - quantile * rows["of"]).abs()
            chosen.append(gap.drop(chosen, errors="ignore").idxmin())
    return ranked[ranked.index.isin(chosen)]


def examples_figure(examples: pd.DataFrame, pictures: Mapping[str, Image.Image]) -> Figure:
    """The paper's Fig. 3, laid out by hand: sixteen axes would take longer than all else."""
    figure = Figure(figsize=(9, 8))
    axes = figure.add_subplot(xlim=(-0.15, 4), ylim=(3.6, 0), aspect=1)
    axes.set_axis_off()
    for row, condition in enumerate(CONDITIONS):
        top = 0.9 * row + 0.12
        axes.text(
            -0.08, top + 0.37, condition, rotation=90, ha="center", va="center", weight="bold"
        )
        for column, (_, trial) in enumerate(
            examples[examples["condition"] == condition].iterrows()
        ):
            scale = min(0.95 / trial["width_px"], 0.74 / trial["height_px"])
            width, height = scale * trial["width_px"], scale * trial["height_px"]
            left = column + (1 - width) / 2
            extent = (left, left + width, top + height, top)
            axes.imshow(pictures[trial["image"]], extent=extent, interpolation="none")
            for dot in ("center", "probe"):
                place = (
                    left + scale * (trial[f"{dot}_x"] + 0.5),
                    top + scale * (trial[f"{dot}_y"] + 0.5),
                )
                axes.add_patch(Circle(place, 0.016, facecolor="white", edgecolor="red", lw=1.5))
            title = f"{trial['mean_rt_ms']:,.0f} ms (rank {trial['rank']} of {trial['of']})"
            axes.text(column + 0.5, top - 0.025, title, ha="center")
    return figure
