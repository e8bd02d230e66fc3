"""Catching trials that were cut short, or edited so that they contradict the set."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...console import warn
from ...errors import TwodotError, name_some
from ...files import read_json
from .checksums import edited_tables, how_to_accept, read_checksums
from .names import ANNOTATION_COLUMNS, IMAGES, MASKS, REVIEW_LOG, TRIALS
from .tables import dot_distances

if TYPE_CHECKING:
    from .folder import TrialSet


def require_sound_trials(trial_set: "TrialSet") -> None:
    """Check the table, unless it and the masks are as twodot wrote them."""
    folder = trial_set.source
    edited = edited_tables(folder, read_checksums(folder))
    if trial_set.trials.empty and "photographs" in trial_set.manifest.details:
        raise TwodotError(f'{folder} has no dots yet. Place them with: twodot review "{folder}"')
    if edited and not trial_set.is_frozen:
        _require_every_image(trial_set)
        require_valid_trials(trial_set)
    elif edited:
        try:
            require_valid_trials(trial_set)
        except TwodotError as error:  # it is what people saw, so their data must still open
            warn(f"{error} But participants have seen the set like this, so it is used as it is.")


def require_valid_trials(trial_set: "TrialSet") -> None:
    """Refuse trials that contradict their ids, their distances or their masks."""
    if trial_set.trials.empty:
        raise TwodotError(f"{trial_set.source / TRIALS} has no trials. Restore it.")
    require_distances(trial_set)
    _require_dots_on_objects(trial_set)
    trials, design = trial_set.trials, trial_set.design
    ids = design.trial_ids(trials)
    # A training image's further center dots add a number.
    unnumbered = trials["trial"].str.replace(r"-\d+$", "", regex=True)
    misnamed = (trials["trial"] != ids) & (unnumbered != ids)
    _refuse(trial_set, misnamed, "the trial's id doesn't name its image and levels")
    files = trials.groupby(["image", *design.picture_factors])["file"].transform("nunique")
    _refuse(trial_set, files > 1, "one picture of an image has two files")
    _refuse(
        trial_set,
        trials.groupby("image")["phase"].transform("nunique") > 1,
        "an image is both practice and main",
    )


def require_distances(trial_set: "TrialSet") -> None:
    """Each distance must lie within the set's tolerance or, without one, nearest its own level."""
    trials, levels = trial_set.trials, trial_set.design.distances_px
    lengths = dot_distances(trials)
    error = (lengths - trials["distance"].map(levels)).abs()
    nearest = np.abs(lengths.to_numpy()[:, None] - list(levels.values())).min(axis=1)
    wrong = error > trial_set.manifest.settings.get("tolerance_px", nearest) + 1e-6
    if wrong.any():
        name, length = trials.at[wrong.idxmax(), "distance"], lengths[wrong.idxmax()]
        example = f"the first is {length:.0f} px, and {name} is {levels[name]:g} px"
        _refuse(trial_set, wrong, f"the dots are not at their distance ({example})")


def _refuse(trial_set: "TrialSet", wrong: pd.Series, problem: str) -> None:
    if wrong.any():
        table = trial_set.source / TRIALS if trial_set.source.is_dir() else trial_set.source
        raise TwodotError(
            f"{table}: in {name_some(trial_set.trials.loc[wrong, 'trial'])}, {problem}. Correct "
            "those rows, or restore the file. After that, `twodot review` lets you drag dots."
        )


def _require_every_image(trial_set: "TrialSet") -> None:
    folder, trials = trial_set.source, trial_set.trials
    if written := trial_set.manifest.rows.get(TRIALS):
        found, unit = len(trials), "trials"
    else:
        written, found, unit = _images_of_format_1(trial_set), trials["image"].nunique(), "images"
    if found < written:
        raise TwodotError(
            f"{folder / TRIALS} has only {found} of the {written} {unit} that the set records. If "
            "rows were lost in copying, copy the file again. If you took images out on purpose, "
            f"run: {how_to_accept(folder)}"
        )
    require_every_cell(trial_set)


def require_every_cell(trial_set: "TrialSet") -> None:
    design = trial_set.design
    cells = design.n_cells(design.trial_factors)
    counts = trial_set.trials["image"].value_counts(sort=False)
    if len(partial := counts.index[counts % cells != 0]):
        raise TwodotError(
            f"{trial_set.source / TRIALS} lacks some of the {cells} trials of the image(s) "
            f"{name_some(partial)}. If rows were lost in copying, copy the file again. To take an "
            "image out, delete all its rows."
        )


def _images_of_format_1(trial_set: "TrialSet") -> int:
    manifest, details = trial_set.manifest, trial_set.manifest.details
    if details.get("training"):
        return int(details["n_annotated"] - sum(details["removed"].values()))
    review, log = details.get("review", {}), trial_set.source / REVIEW_LOG
    if review.get("finished"):
        decisions = read_json(log).get("decisions", []) if log.is_file() else []
        return len(decisions[-1].get("phases", ())) if decisions else 0
    placed = sum(name.startswith(f"{IMAGES}/") for name in manifest.files)
    return int(placed - sum(review.get("rejected", {}).values()))


def _require_dots_on_objects(trial_set: "TrialSet") -> None:
    trials, folder = trial_set.trials, trial_set.source
    known = trials[list(ANNOTATION_COLUMNS)] != ""
    if not trial_set.has_masks:
        if MASKS in trial_set.manifest.files:
            raise TwodotError(
                f"{folder / MASKS} is missing. Copy it again. If you deleted it on purpose, run: "
                f"{how_to_accept(folder)}"
            )
        return
    from ..masks import holds

    masks, sizes = trial_set.segmentations, trials[["height_px", "width_px"]].to_numpy()
    for dot in ("center", "probe"):
        x, y = trials[[f"{dot}_x", f"{dot}_y"]].to_numpy().T
        off = np.zeros(len(trials), bool)
        for annotation, rows in trials.groupby(f"{dot}_annotation").indices.items():
            if annotation:
                mask = masks[str(annotation)]
                other_size = (sizes[rows] != mask["size"]).any(axis=1)
                off[rows] = other_size | ~holds(mask, x[rows], y[rows])
        problem = f"the {dot} dot is not on its object, the mask in {dot}_annotation"
        _refuse(trial_set, pd.Series(off, trials.index), problem)
    owners = trial_set.mask_pictures
    for column in ANNOTATION_COLUMNS:
        owner = trials[column].map(owners).astype(str).fillna(trials["file"])
        _refuse(trial_set, owner != trials["file"], f"{column} belongs to another picture")
    one_object = trials["center_annotation"] == trials["probe_annotation"]
    wrong = known.all(axis=1) & (one_object != (trials["relation"] == "same"))
    _refuse(trial_set, wrong, "the objects under the dots contradict the relation")
