"""The report's figures. Each condition has its own marker or line, so colour is never needed."""

from collections.abc import Callable

from matplotlib.figure import Figure

from twodot.report import figure_style

from ...cleaning import kept_of
from ...statistics.findings import Findings
from ..pictures import Thumbnails
from . import quality, times, trials


def draw_figures(findings: Findings, pictures: Thumbnails) -> dict[str, Figure]:
    """Each figure that the results allow, by name."""
    found, design, by_trial = findings.results, findings.design, findings.trials
    kept = kept_of(findings.responses)
    people = findings.participants[findings.participants["kept"] > 0]
    examples = trials.example_trials(by_trial, design, pictures)
    possible: dict[str, tuple[object, Callable[[], Figure]]] = {
        "condition_means": (True, lambda: times.condition_means(kept, design)),
        "factors": (design.factors, lambda: times.factors(kept, design)),
        "distributions": (True, lambda: times.distributions(kept, by_trial, found, design)),
        "probes": (found["direction"], lambda: trials.probes(by_trial, found["direction"], design)),
        "examples": (len(examples), lambda: trials.examples(examples, pictures)),
        "accuracy": (
            found["accuracy"],
            lambda: quality.accuracy(found["accuracy"], people, design),
        ),
        "covariates": (found["covariates"], lambda: trials.covariates(found["covariates"])),
        "sensitivity": (
            found["sensitivity"][0]["effects"],
            lambda: quality.sensitivity(found["sensitivity"]),
        ),
        "practice": (found["practice"], lambda: quality.practice(found["practice"])),
    }
    with figure_style():
        return {name: draw() for name, (allowed, draw) in possible.items() if allowed}
