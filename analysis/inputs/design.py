"""What is known of each trial: its dots, its picture's size and its covariates."""

from collections.abc import Sequence
from pathlib import PureWindowsPath

import pandas as pd

from twodot.errors import TwodotError, name_some
from twodot.formats.behavior import TRIAL_COLUMNS
from twodot.formats.dots import moved_trials
from twodot.formats.trialset import NUMERIC_COVARIATES, TEXT_COVARIATES, TrialSet
from twodot.geometry import DOT_COLUMNS

_KNOWN = (*DOT_COLUMNS, "width_px", "height_px", *NUMERIC_COVARIATES, *TEXT_COVARIATES)


def with_image_ids(responses: pd.DataFrame, trials: TrialSet) -> pd.DataFrame:
    """Where a table names an image by its file, use the set's id for it."""
    images = trials.trials.drop_duplicates("image")
    by_file = pd.Series(images["image"].to_numpy(), images["file"].map(_file_name))
    by_file = by_file[~by_file.index.duplicated(keep=False)]
    unknown = set(responses["image"].unique()) - set(images["image"])
    ids = {name: by_file[_file_name(name)] for name in unknown if _file_name(name) in by_file}
    image = responses["image"].replace(ids)
    trial = image + "-" + responses["relation"] + "-" + responses["distance"]
    return responses.assign(
        image=image, trial=responses["trial"].mask(image != responses["image"], trial)
    )


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name.lower()


def describe_trials(
    responses: pd.DataFrame, listed: Sequence[pd.DataFrame], trials: TrialSet | None
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each main trial that someone was given, indexed by its id."""
    main = responses[responses["phase"] == "main"]
    design = main.groupby("trial")[[*TRIAL_COLUMNS[1:], *DOT_COLUMNS]].first()
    notes = []
    if trials is not None:
        notes = _check_set(design, trials)
        listed = [trials.trials, *listed]
    for table in listed:
        known = table.set_index("trial").reindex(design.index)
        for column in filter(known.__contains__, _KNOWN):
            design[column] = (
                design[column].fillna(known[column]) if column in design else known[column]
            )
    return design, notes


def _check_set(design: pd.DataFrame, trials: TrialSet) -> list[str]:
    known = trials.trials.set_index("trial")
    absent = design.index.difference(known.index)
    cure = "Give the trial set that the participants saw."
    if len(absent) and len(absent) == len(design):
        raise TwodotError(
            f"{trials.source} holds none of the responses' trials ({name_some(absent, 3)}). {cure}"
        )
    if moved := moved_trials(design, known):
        raise TwodotError(
            f"{trials.source} has the dots of {name_some(moved, 3)} elsewhere than "
            f"the responses have them. {cure}"
        )
    if len(absent):
        return [
            f"{len(absent)} trial(s) are not in {trials.source.name}, and are analysed without "
            f"pictures or covariates: {name_some(absent, 3)}."
        ]
    return []
