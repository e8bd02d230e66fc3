"""Putting the page together."""

from collections.abc import Callable
from pathlib import Path

from twodot import numerals
from twodot.design import term_name
from twodot.formats.manifest import Manifest
from twodot.images import jpeg_uri
from twodot.report import write_page

from ..cleaning import RULES
from ..explorer import explorer_html, write_explorer_data
from ..statistics import gaze
from ..statistics.contrasts import main_effects, planned_contrasts
from ..statistics.covariates import LABELS
from ..statistics.findings import Findings
from . import prose
from .pictures import Thumbnails

SLOWEST_TRIALS = 12
GALLERY_TRIALS = 24

# Column of participants.csv -> its heading, and how to print it.
_QUALITY: dict[str, tuple[str, Callable[[float], str]]] = {
    "trials": ("Main trials", numerals.number),
    "kept": ("Kept", numerals.number),
    "fewest_in_a_condition": ("Fewest in a condition", numerals.number),
    "most_in_a_condition": ("Most in a condition", numerals.number),
    "median_rt_ms": ("Median RT (ms)", numerals.number),
    "relation_effect_ms": ("Same-object advantage (ms)", numerals.number),
    "accuracy": ("Correct", numerals.percent),
    "anticipations": ("Under 200 ms", numerals.percent),
    "d_prime": ("d′", lambda value: numerals.number(value, 2)),
    "criterion": ("c", lambda value: numerals.number(value, 2)),
    "practice_effect_percent": ("Practice effect", lambda value: numerals.percent(value / 100)),
}
_RECORDING: dict[str, tuple[str, Callable[[float], str]]] = {
    "aborted": ("Aborted", numerals.percent),
    "fixation_breaks": ("Fixation breaks", numerals.percent),
    "fixation_broken": ("Breaks flagged, and kept", numerals.percent),
    "blinks_or_track_loss": ("Blinks, lost tracking", numerals.percent),
    "validation_error_deg": ("Validation error (°)", lambda value: numerals.number(value, 2)),
    "worst_validation_error_deg": ("Worst validation (°)", lambda value: numerals.number(value, 2)),
    "drift_error_deg": ("Drift (°)", lambda value: numerals.number(value, 2)),
    "dropped_frames": ("With dropped frames", numerals.percent),
    "onset_uncertain": ("Onset uncertain", numerals.percent),
}


def write_report(
    path: Path, findings: Findings, pictures: Thumbnails, manifest: Manifest, **context: object
) -> None:
    results, people, design = findings.results, findings.participants, findings.design
    trials = findings.trials.assign(file=pictures.files)
    uris = {file: jpeg_uri(picture) for file, picture in pictures.small.items()}
    paths = findings.gaze.scan_paths if findings.gaze else None
    write_explorer_data(
        path.parent, trials, findings.responses, uris, design=design, scan_paths=paths
    )
    doubtful = results["at_chance"] or results.get("few_correct") or {"trials": {}}
    pictured = trials.loc[list(doubtful["trials"])].dropna(subset="file")
    write_page(
        path,
        __package__,
        "report.html",
        manifest,
        r=results,
        f=numerals,
        design=design,
        findings=prose.paragraph(results, design),
        cautions=prose.cautions(results),
        explorer=explorer_html(path.parent),
        people=people.to_dict("index"),
        people_columns=[
            {
                name: shown
                for name, shown in columns.items()
                if name in people and people[name].notna().any()
            }
            for columns in (_QUALITY, _RECORDING)
        ],
        slowest=trials.dropna(subset="mean_rt_ms")
        .nlargest(SLOWEST_TRIALS, "mean_rt_ms")
        .to_dict("index"),
        gallery=pictured.head(GALLERY_TRIALS).to_dict("index"),
        pictures=uris,
        effects=list(map(term_name, design.terms())),
        main_effects=main_effects(design),
        n_contrasts=len(planned_contrasts(design)),
        effect_name=prose.effect_name,
        rules=[RULES.get(rule, "Kept") for rule in results["cleaning"]["by_rule"]],
        covariate_names=LABELS,
        gaze_names=gaze.REPORTED,
        **context,
    )
