"""The commands `compare` and `power`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from pydantic import ValidationError

from twodot.conditions import CONDITIONS
from twodot.console import say, warn
from twodot.errors import TwodotError
from twodot.formats.manifest import read_manifest
from twodot.report import labels
from twodot.settings import Study, load_settings
from twodot.settings.comparison import PowerSettings

from . import power as planning
from . import run, wording
from .results import Comparison

Sizes = Annotated[list[int] | None, Parameter(consume_multiple=True)]


def compare(behavior: Path, /, *predictions: Path, out: Path, study: Path | None = None) -> None:
    """Score models against people, on the same trials, with intervals and paired tests.

    Parameters
    ----------
    behavior
        The folder that `twodot analyze` wrote.
    predictions
        Folders that `twodot model` wrote, or tables with the columns trial and prediction.
        A higher prediction means a slower response.
    out
        The folder for report.html, results.json and the figures.
    study
        A study.toml, for its comparison section.
    """
    settings = load_settings(study, Study).comparison
    comparison = run.compare(behavior, predictions, out=out, settings=settings)
    for label in labels(read_manifest(out, run.KIND)):
        say(label)
    for part in (comparison, *comparison.subsets):
        _print_scores(part)
    say(wording.conclusion(comparison))
    say(f"Report: {out / 'report.html'}")


def _print_scores(comparison: Comparison) -> None:
    for warning in comparison.warnings:
        warn(warning)
    for name, why in comparison.not_scored.items():
        warn(f"{name} is not scored. {why}")
    ceiling, conditions = comparison.ceiling, comparison.conditions
    only = f" ({', '.join(conditions)})" if len(conditions) < len(CONDITIONS) else ""
    say(
        f"{len(comparison.benchmark.trials)} trials{only}: ceiling "
        f"{wording.number(ceiling.split_half)}, true bound {wording.number(ceiling.bound)}"
    )
    rows = [("#", "Raw", "Normalised", "Against baseline", "Predictor")] + [
        (
            str(score.rank or ""),
            f"{wording.number(score.raw)} {wording.interval(score.raw_interval, 2)}",
            wording.number(score.normalized, 2),
            wording.KINDS[score.kind] or wording.verdict(score.versus_baseline),
            score.name,
        )
        for score in comparison.scores
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:  # names come last and are never folded, so that they can be copied
        say("  ".join(map(str.ljust, row, widths)).rstrip())


def power(
    behavior: Path,
    /,
    *,
    participants: Sizes = None,
    images: Sizes = None,
    effect_scale: float | None = None,
    out: Path | None = None,
    study: Path | None = None,
) -> None:
    """Give each effect's power, and the expected ceiling, by number of participants and images.

    Parameters
    ----------
    behavior
        The folder that `twodot analyze` wrote, for a pilot or for the published study.
    participants
        The numbers of participants to try, as in --participants 24 48 72.
    images
        The numbers of main images to try.
    effect_scale
        The true effects, as a multiple of those observed.
    out
        A folder for a report with curves; without it, the tables are only printed.
    study
        A study.toml, for its comparison.power section.
    """
    settings = load_settings(study, Study).comparison
    options = {"participants": participants, "images": images, "effect_scale": effect_scale}
    given = {name: value for name, value in options.items() if value is not None}
    try:
        tried = PowerSettings.model_validate(settings.power.model_dump() | given)
    except ValidationError as error:
        problem = error.errors()[0]
        option = str(problem["loc"][0]).replace("_", "-")
        raise TwodotError(f"--{option} {problem['input']}: {problem['msg']}.") from error
    plan = planning.power(behavior, out=out, settings=settings.model_copy(update={"power": tried}))
    for label in labels(plan.manifest):
        say(label)
    for warning in plan.warnings:
        warn(warning)
    for column, title in planning.TITLES.items():
        if column in plan.effects_percent:
            title += f" ({plan.effects_percent[column]:+.1f}% of RT): {plan.advice(column)}"
        grid = plan.grid(column)
        say(f"{title}\n{grid.to_string(float_format='{:.2f}'.format, na_rep='-')}\n")
    if out:
        say(f"Report: {out / 'report.html'}")
