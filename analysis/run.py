"""`analyze`: from raw responses to a behaviour folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from twodot.files import plain, write_json
from twodot.formats import behavior
from twodot.formats.manifest import Manifest, check_output, output_folder
from twodot.formats.trialset import TrialSet
from twodot.report import labels
from twodot.settings.analysis import AnalysisSettings
from twodot.tables import write_table

from .cleaning import Preset, with_preset
from .inputs import read_inputs
from .report.page import write_report
from .report.pictures import load_pictures
from .results import find

REPORT = "report.html"
PARTICIPANTS = "participants.csv"


@dataclass(frozen=True)
class Analysis:
    report: Path
    results: dict[str, Any]  # as in results.json
    responses: pd.DataFrame  # as in responses.csv
    trials: pd.DataFrame  # as in trial_means.csv, indexed by trial
    participants: pd.DataFrame  # as in participants.csv, indexed by participant


def analyze(
    inputs: Sequence[Path],
    *,
    out: Path,
    preset: Preset = "standard",
    trials: TrialSet | None = None,
    settings: AnalysisSettings | None = None,
    skip_missing: bool = False,
) -> Analysis:
    """Clean the responses of datasets or tables, and write the behaviour folder `out`.

    `trials` adds pictures and covariates. With `skip_missing`, a trial whose picture is missing
    is analysed all the same. An earlier analysis in `out` is replaced.
    """
    settings = with_preset(settings or AnalysisSettings(), preset)
    paths, out = [Path(path) for path in inputs], Path(out)
    check_output(out, behavior.KIND, replace=True)
    read = read_inputs(paths, settings, trials)
    pictures, notes = load_pictures(trials, read.design["image"], skip_missing=skip_missing)
    findings = find(read, settings)
    manifest = Manifest(
        kind=behavior.KIND,
        origin=read.responses["origin"].iloc[0],
        synthetic_images=bool(read.responses["synthetic_images"].any()),
        seed=0,
        settings={"preset": preset, **settings.model_dump()},
        inputs=read.hashes | ({"trial set": trials.fingerprint} if trials else {}),
    )
    results = {"preset": preset, "origin": manifest.origin, "labels": labels(manifest)}
    results |= findings.results | {"notes": findings.results["notes"] + notes}
    # Each table says on every row where its data came from.
    origin = {"origin": manifest.origin}
    with output_folder(out, manifest, replace=True) as stage:
        write_table(stage / behavior.RESPONSES, findings.responses)
        write_table(stage / behavior.TRIAL_MEANS, findings.trials.reset_index().assign(**origin))
        write_table(stage / PARTICIPANTS, findings.participants.reset_index().assign(**origin))
        write_json(stage / behavior.RESULTS, results)
        findings = replace(findings, results=results)
        write_report(stage / REPORT, findings, read, pictures, settings, manifest)
    return Analysis(
        out / REPORT, plain(results), findings.responses, findings.trials, findings.participants
    )
