"""How many participants and images? Power and ceiling in studies drawn from a dataset."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from twodot import numerals
from twodot.console import progress
from twodot.design import Design
from twodot.files import sha256, write_json
from twodot.formats.behavior import RESPONSES, read_behavior
from twodot.formats.manifest import Manifest, check_output, output_folder
from twodot.report import save_figure, write_page
from twodot.settings.comparison import ComparisonSettings
from twodot.tables import write_table

from ..benchmark.reading import read_models
from ..statistics.ceiling import Ceiling, Floats, one_thread, random_halves, spearman
from ..statistics.cells import Indices
from ..statistics.contrasts import planned_contrasts
from .clustered import ClusteredTests, cell_groups, effect_contrasts
from .plan import CEILING, MODELS, PowerPlan
from .population import DrawnStudy, Population
from .rivals import Rivals

KIND = "power"
REPORT = "report.html"
_CEILING_STUDIES = 100  # a mean needs fewer studies than a proportion does
_CEILING_SPLITS = 4
_SMALL_PILOT = 24


def power(
    behavior: Path,
    predictions: Sequence[Path] = (),
    *,
    between: Sequence[str] = (),
    out: Path | None = None,
    settings: ComparisonSettings | None = None,
    design: Design | None = None,
) -> PowerPlan:
    """Give the power for each effect of a design, by number of participants and images.

    Parameters
    ----------
    behavior
        The folder that `analyze` wrote, for a pilot or for the published study.
    predictions
        Two models' folders or tables, as for `compare`, to add the power to tell them apart.
        Each model's best predictor is used.
    between
        The names of two predictors to use instead, such as "dinov2/readout".
    out
        A folder for report.html, power.csv and results.json. None writes nothing.
    settings
        The study's `[comparison]` section. Its `power` has the sizes to try.
    design
        Only checked: the behaviour folder remembers its design.

    Returns
    -------
    PowerPlan
        Its `table` has a row for each size of study.

    Examples
    --------
    >>> power(Path("behavior")).smallest("relation")  # doctest: +SKIP
    {'participants': 8, 'images': 256}
    """
    settings, behavior, out = settings or ComparisonSettings(), Path(behavior), out and Path(out)
    if out:
        check_output(out, KIND, replace=True)
    people, tried = read_behavior(behavior), settings.power
    design = (design or Design()).on_data(people.design, behavior)
    population = Population.of(people.kept, design)
    models = read_models(predictions, people) if predictions or between else []
    rivals = Rivals.of(people.kept, design, models, between) if models else None
    rows = []
    sizes = list(itertools.product(sorted(set(tried.participants)), sorted(set(tried.images))))
    with one_thread():
        for size in progress(sizes, "Study sizes"):
            of_models = {MODELS: rivals.power(*size, settings)} if rivals else {}
            rows.append(try_size(population, *size, settings) | of_models)

    effects_percent, titles = _true_effects(population, tried.effect_scale)
    names = [entry.name for entry in rivals.entries] if rivals else []
    manifest = Manifest(
        kind=KIND,
        origin=people.manifest.origin,
        synthetic_images=people.manifest.synthetic_images,
        seed=settings.seed,
        design=design,
        settings=tried.model_dump(),
        inputs={RESPONSES: sha256(behavior / RESPONSES)}
        | {f"{model.name}/{model.path.name}": sha256(model.path) for model in models},
    )
    plan = PowerPlan(
        table=pd.DataFrame(rows),
        effects_percent=effects_percent,
        models=dict(zip(names, rivals.observed, strict=True)) if rivals else {},
        titles=titles | ({MODELS: " against ".join(names)} if rivals else {}),
        kept_share=population.kept_share,
        manifest=manifest,
        settings=tried,
        warnings=_cautions(people.kept["participant"].nunique(), names),
        report=out and out / REPORT,
    )
    if out:
        _write(plan, out)
    return plan


def _true_effects(population: Population, scale: float) -> tuple[dict[str, float], dict[str, str]]:
    """Each effect in percent of RT, and its title, as `analyze` has them."""
    planned, effects = planned_contrasts(population.design), effect_contrasts(population.design)
    sizes = {effect: scale * population.means @ planned[effect].weights for effect in effects}
    percents = {effect: float(100 * np.expm1(size)) for effect, size in sizes.items()}
    return percents, {effect: planned[effect].label for effect in effects}


def _cautions(n_participants: int, models: list[str]) -> list[str]:
    cautions = []
    if n_participants < _SMALL_PILOT:
        cautions.append(
            f"These numbers are based on only {n_participants} participants, so the true effects "
            "may be far from those observed. Try --effect-scale 0.5 as well."
        )
    if models:
        cautions.append(
            f"The lead of {models[0]} over {models[1]} is assumed to be real, though it may be due "
            "to chance. `twodot compare` gives its interval."
        )
    return cautions


def try_size(
    population: Population, participants: int, images: int, settings: ComparisonSettings
) -> dict[str, float]:
    """A row of a plan's table. It doesn't depend on which other sizes are tried."""
    random, tried = np.random.default_rng([settings.seed, participants, images]), settings.power
    design = population.design
    tests = ClusteredTests(design)
    trial_of_cell = cell_groups(design, design.trial_factors)
    found, ceilings = np.zeros(len(tests.effects)), []
    for number in range(tried.studies):
        study = population.draw(participants, images, tried.effect_scale, random)
        found += tests.p_values(*study) < tried.alpha
        if number < _CEILING_STUDIES:
            halves = random_halves(participants, _CEILING_SPLITS, random)
            ceilings += [_split_half(study, trial_of_cell, first) for first in halves]
    ceiling = Ceiling.of(np.array(ceilings))
    return {
        "participants": participants,
        "images": images,
        **dict(zip(tests.effects, found / tried.studies, strict=True)),
        CEILING: ceiling.split_half,
        "bound": ceiling.bound,
    }


def _split_half(study: DrawnStudy, trial_of_cell: Indices, first: Floats) -> float:
    trial = study.image * (trial_of_cell.max() + 1) + trial_of_cell[study.cell]
    slots, size = 2 * trial + first[study.person].astype(int), 2 * (trial.max(initial=0) + 1)
    counts = np.bincount(slots, minlength=size).reshape(-1, 2)
    sums = np.bincount(slots, np.exp(study.log_rt), size).reshape(-1, 2)
    both = counts.min(axis=1) > 0
    return float(spearman(*(sums[both] / counts[both]).T))


def _write(plan: PowerPlan, out: Path) -> None:
    manifest = plan.manifest
    with output_folder(out, manifest, replace=True) as stage:
        write_table(stage / "power.csv", plan.table.assign(origin=manifest.origin))
        write_json(stage / "results.json", plan.summary())
        picture = save_figure(plan.draw(), stage, "power", manifest)
        context = {"plan": plan, "picture": picture, "f": numerals}
        write_page(stage / REPORT, __package__, "power.html", manifest, **context)
