"""`twodot analyze`."""

from pathlib import Path
from typing import Literal

import twodot
from twodot import analysis
from twodot.console import say, warn
from twodot.errors import TwodotError


def analyze(
    *inputs: Path,
    out: Path,
    preset: Literal["standard", "paper"] = "standard",
    trials: Path | None = None,
    images: Path | None = None,
    annotations: Path | None = None,
    skip_missing: bool = False,
    study: Path | None = None,
) -> None:
    """Clean RTs and write the behaviour report.

    Parameters
    ----------
    inputs
        Datasets, tables with a row a trial (CSV, TSV, .xlsx, .xls), folders of such tables, or
        the authors' table of RTs.
    out
        The folder for the report, its figures and its tables. An earlier analysis is replaced.
    preset
        standard drops anticipations and trials whose onset is uncertain; paper keeps every
        correct trial.
    trials
        The trial set, or the authors' trial table, for pictures and covariates.
    images
        The folder of photographs for the authors' table.
    annotations
        COCO annotations for the authors' table, for its objects' categories and areas.
    skip_missing
        Go on if a photograph is missing. Its trials are analysed all the same.
    study
        The study file, ./study.toml by default. Its analysis section sets cut-offs, exclusions,
        covariates and column names; its design section names the factors of a table.
    """
    from .inputs.datasets import remembered_settings

    declared = twodot.load_study(study)
    if trials is None and (images or annotations):
        if len(inputs) != 1 or not inputs[0].is_file():
            raise TwodotError(
                "--images and --annotations are for the authors' trial table. Give it with "
                "--trials."
            )
        trials = inputs[0]  # the authors' table of RTs lists its trials too
    trial_set = (
        twodot.open_trial_set(trials, images=images, annotations=annotations) if trials else None
    )
    result = analysis.analyze(
        inputs,
        out=out,
        preset=preset,
        trials=trial_set,
        settings=remembered_settings(inputs, declared),
        design=declared.design,
        skip_missing=skip_missing,
    )
    for note in result.results["notes"]:
        warn(note)
    say("\n".join(result.summary()))
    say(f"Report: {result.report}")
