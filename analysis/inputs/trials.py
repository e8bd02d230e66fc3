"""What is known of each trial: its dots, its true distance, its picture's size, its covariates."""

from collections.abc import Sequence
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd

from twodot.design import Design
from twodot.errors import TwodotError, name_some
from twodot.formats.dots import moved_trials
from twodot.formats.trialset import ANNOTATION_COLUMNS, TrialSet
from twodot.geometry import DOT_COLUMNS
from twodot.settings.experiment import ExperimentSettings

_NOT_ABOUT_THE_TRIAL = (
    *("file", "phase", "distance_px", "center_clearance_px", "probe_clearance_px"),
    *ANNOTATION_COLUMNS,
)


def matched_to_set(responses: pd.DataFrame, trials: TrialSet, design: Design) -> pd.DataFrame:
    """Use the set's id where a table names an image by its file, and the set's image factors."""
    files = trials.trials.drop_duplicates("file")
    by_file = pd.Series(files["image"].to_numpy(), files["file"].map(_file_name))
    by_file = by_file[by_file.groupby(level=0).transform("nunique") == 1].groupby(level=0).first()
    unknown = set(responses["image"].unique()) - set(files["image"])
    if ids := {name: by_file[_file_name(name)] for name in unknown if _file_name(name) in by_file}:
        renamed = responses.assign(image=responses["image"].replace(ids))
        changed = renamed["image"] != responses["image"]
        responses = renamed.assign(trial=renamed["trial"].mask(changed, design.trial_ids(renamed)))
    for name in design.varying("image"):
        if (lacking := responses[name] == "").any():
            levels = trials.for_design(design).trials.groupby("image")[name].first()
            found = responses["image"].map(levels).fillna("")
            responses = responses.assign(**{name: responses[name].mask(lacking, found)})
    return responses


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name.lower()


def describe_trials(
    responses: pd.DataFrame, design: Design, listed: Sequence[pd.DataFrame], shown: TrialSet | None
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each main trial that someone was given, indexed by its id; and any notes."""
    main = responses[responses["phase"] == "main"]
    for name in design.varying("image"):
        if (lacking := main[name] == "").any():
            raise TwodotError(
                f"The level of '{name}' is unknown for image {main['image'][lacking].iloc[0]}. "
                "Give the table a column of that name, or the trial set with --trials."
            )
    columns = ["image", *design.trial_factors, *design.varying("image"), *DOT_COLUMNS]
    trials, notes = main.groupby("trial")[columns].first(), []
    if shown is not None:
        notes = _check_set(trials, shown)
        listed = [shown.trials, *listed]
    for table in listed:
        known = table.set_index("trial").reindex(trials.index)
        for column in known.columns.difference(_NOT_ABOUT_THE_TRIAL, sort=False):
            ours = trials.get(column)
            trials[column] = known[column] if ours is None else ours.fillna(known[column])
    return trials, notes


def distances_deg(
    trials: pd.DataFrame, design: Design, experiment: ExperimentSettings | None
) -> pd.Series:
    """From the dots where they are known, or else as declared. NaN if neither says."""
    px = np.hypot(trials["probe_x"] - trials["center_x"], trials["probe_y"] - trials["center_y"])
    distance_px = pd.Series(px, index=trials.index)
    if "distances_px" in design.model_fields_set:
        distance_px = distance_px.fillna(trials["distance"].map(design.distances_px))
    return distance_px / (experiment or ExperimentSettings()).image_px_per_deg


def _check_set(trials: pd.DataFrame, shown: TrialSet) -> list[str]:
    known = shown.trials.set_index("trial")
    absent = trials.index.difference(known.index)
    fix = "Give the trial set that the participants saw."
    if len(absent) and len(absent) == len(trials):
        raise TwodotError(
            f"{shown.source} holds none of the responses' trials ({name_some(absent, 3)}). {fix}"
        )
    if moved := moved_trials(trials, known):
        raise TwodotError(
            f"{shown.source} and the responses have the dots of {name_some(moved, 3)} in different "
            f"places. {fix}"
        )
    if len(absent):
        return [
            f"{len(absent)} trial(s) are not in {shown.source.name}, and are analysed without "
            f"pictures or covariates: {name_some(absent, 3)}."
        ]
    return []
