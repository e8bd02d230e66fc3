"""Do the behaviour report's intervals and tests hold their levels?

Simulates studies whose truth is known, and counts how often each 95% interval covers the truth,
or each test keeps a true null.

    python benchmarks/analysis_calibration.py published|others [--studies N --participants N]
    python benchmarks/analysis_calibration.py factorial [--shared-out]

`published` has the published study's design and variances. `others` adds slopes in accuracy, and
a covariate each of participants and trials. `factorial` has 24 cells, a factor between
participants, no true effect, and a slope by participant and by image for every effect.
"""

import argparse
from collections import defaultdict
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import special

from twodot.analysis.cleaning import clean, kept_of
from twodot.analysis.responses import complete
from twodot.analysis.statistics.contrasts import contrasts, planned_contrasts, slopes
from twodot.analysis.statistics.covariates import covariates
from twodot.analysis.statistics.estimates import NotEnough
from twodot.analysis.statistics.mixed import formulas
from twodot.analysis.statistics.mixed.models import Models
from twodot.analysis.statistics.trials import trial_table
from twodot.console import progress
from twodot.design import Design
from twodot.settings.analysis import AnalysisSettings

FACTORIAL = Design(
    factors={
        "exposure": {"levels": {"brief": {}, "medium": {}, "long": {}}},
        "group": {"varies": "participant", "levels": {"patient": {}, "control": {}}},
    }
)
# In log RT. The distance effect is the null one.
INTERCEPT = np.log(850)
TRUTH = np.array([0.07, 0.0, -0.045])
SD_PARTICIPANT, SD_IMAGE, SD_TRIAL, SD_NOISE = 0.18, 0.056, 0.06, 0.224
SD_SLOPES = np.array([0.055, 0.015, 0.015])
# In log odds of a correct answer: the intercept, then the three effects.
SD_ODDS_PARTICIPANT, SD_ODDS_IMAGE = [0.5, 0.6, 0.3, 0.3], [0.6, 0.8, 0.4, 0.6]
CODES = np.array([[r, d, r * d] for r in (-0.5, 0.5) for d in (-0.5, 0.5)])  # a row a condition


def simulate_study(seed: int, participants: int = 16, images: int = 48) -> pd.DataFrame:
    """Counterbalanced responses, with 10% errors and 7% fixation breaks."""
    random = np.random.default_rng(seed)
    person, image = np.divmod(np.arange(participants * images), images)
    offsets = np.array([random.permutation(images) for _ in range(participants // 4 + 1)])
    cell = (offsets[person // 4, image] + person) % 4
    slopes = TRUTH + random.normal(0, SD_SLOPES, (participants, 3))
    log_rt = (
        random.normal(INTERCEPT, SD_PARTICIPANT, participants)[person]
        + (CODES[cell] * slopes[person]).sum(axis=1)
        + random.normal(0, SD_IMAGE, images)[image]
        + random.normal(0, SD_TRIAL, (images, 4))[image, cell]
        + random.normal(0, SD_NOISE, len(cell))
    )
    outcome = random.choice(["correct", "error", "fixation_break"], len(cell), p=[0.83, 0.1, 0.07])
    return pd.DataFrame(
        {
            "participant": [f"{number + 1:03}" for number in person],
            "image": (image + 1).astype(str),
            "relation": np.where(cell < 2, "same", "different"),
            "distance": np.where(cell % 2, "far", "close"),
            "outcome": outcome,
            "rt_ms": np.where(outcome == "fixation_break", np.nan, np.exp(log_rt).round()),
        }
    )


def true_means_ms() -> np.ndarray:
    variance = SD_PARTICIPANT**2 + SD_IMAGE**2 + SD_TRIAL**2 + SD_NOISE**2 + CODES**2 @ SD_SLOPES**2
    return np.exp(INTERCEPT + CODES @ TRUTH + variance / 2)


def simulate_factorial(seed: int, participants: int, images: int) -> pd.DataFrame:
    """No effect is there on average, but each participant and image has its own in every cell."""
    random, cells = np.random.default_rng(seed), pd.DataFrame(FACTORIAL.cells())
    person, image = np.divmod(np.arange(participants * images), images)
    offsets = np.array([random.permutation(images) for _ in range(participants // 24 + 1)])
    cell = 2 * ((offsets[person // 24, image] + person // 2) % 12) + person % 2

    def deviations(of_person: float, of_image: float, in_a_cell: float) -> np.ndarray:
        return (
            random.normal(0, of_person, participants)[person]
            + random.normal(0, of_image, images)[image]
            + random.normal(0, in_a_cell, (participants, 24))[person, cell]
            + random.normal(0, in_a_cell, (images, 24))[image, cell]
            + random.normal(0, in_a_cell, (participants, 2))[person, cell // 12]  # by relation
            + random.normal(0, in_a_cell, (images, 4))[image, cell // 6]  # by trial
        )

    log_rt = INTERCEPT + deviations(SD_PARTICIPANT, SD_IMAGE, SD_TRIAL)
    correct = random.random(len(cell)) < special.expit(1.8 + deviations(0.5, 0.5, 0.3))
    return (
        cells.iloc[cell]
        .reset_index(drop=True)
        .assign(
            participant=[f"{number + 1:03}" for number in person],
            image=(image + 1).astype(str),
            outcome=np.where(correct, "correct", "error"),
            rt_ms=np.exp(random.normal(log_rt, SD_NOISE)).round(),
        )
    )


def covers(test: dict[str, float], truth: float) -> bool:
    return test["low"] <= truth <= test["high"]


def judge_published(seed: int, participants: int, images: int) -> dict[str, bool]:
    design = Design()
    cleaned = clean(complete(simulate_study(seed, participants, images)), AnalysisSettings())
    kept, model = kept_of(cleaned), Models.of(cleaned, design).of_rt()
    verdicts = {
        f"mixed model, {effect}": covers(model[effect], truth)
        for effect, truth in zip(model["effects"], TRUTH, strict=True)
    }
    in_ms, truths = contrasts(kept, design), {}
    for name, contrast in planned_contrasts(design).items():
        truths[name] = contrast.weights @ true_means_ms()
        verdicts[f"contrast, {name}"] = covers(in_ms[name], truths[name])
    trials = kept.groupby("trial")[
        ["image", "relation", "distance", "center_x", "center_y"]
    ].first()
    found = slopes(kept, design, trials["distance"].map({"close": 3.0, "far": 6.0}))
    for relation, test in found.items():
        verdicts[f"slope, {relation}"] = covers(test, truths[f"distance_{relation}"] / 3)

    # A covariate of the image that has nothing to do with RT.
    area = np.random.default_rng([seed, 1]).random(images + 1)[trials["image"].astype(int)]
    trials = trials.assign(probe_x=np.nan, probe_y=np.nan, center_area_px=area)
    by_trial = trial_table(trials, design, kept, kept.assign(correct=1))
    on_logs = contrasts(kept, design, log_rt=True)["distance"]
    return verdicts | {
        "covariate": covers(covariates(by_trial, design)["center_area_px"], 0),
        "for comparison: t-test over participants": covers(on_logs["by_participant"], 0),
    }


def judge_others(seed: int, participants: int, images: int) -> dict[str, bool]:
    """The models of accuracy and with covariates. Nothing but distance and relation moves RT."""
    study, random = simulate_study(seed, participants, images), np.random.default_rng([seed, 2])
    person, image = np.divmod(np.arange(len(study)), images)
    cell = 2 * (study["relation"] == "different") + (study["distance"] == "far")
    own = random.normal(0, SD_ODDS_PARTICIPANT, (participants, 4))[person]
    own += random.normal(0, SD_ODDS_IMAGE, (images, 4))[image]
    log_odds = 2 + own[:, 0] + (CODES[cell] * own[:, 1:]).sum(axis=1)
    correct = random.random(len(study)) < special.expit(log_odds)
    outcome = study["outcome"].mask(study["rt_ms"].notna(), np.where(correct, "correct", "error"))
    cleaned = clean(complete(study.assign(outcome=outcome)), AnalysisSettings()).assign(
        years=random.normal(size=participants)[person],
        occlusion=random.random((images, 4))[image, cell],
    )
    settings = AnalysisSettings(covariates=["years", "occlusion"])
    models = Models.of(cleaned, Design(), settings)
    of_rt = models.of_rt()
    verdicts = {f"mixed model, {name}": covers(of_rt[name], 0) for name in settings.covariates}
    with suppress(NotEnough):  # a cell without errors
        model = models.of_accuracy()
        for effect in model["effects"]:
            verdicts[f"accuracy model, {effect}"] = covers(model[effect], 0)
        verdicts["for comparison: glmer's z, relation"] = abs(model["relation"]["t"]) < 1.96
    return verdicts


def judge_factorial(seed: int, participants: int, images: int) -> dict[str, bool]:
    responses = complete(simulate_factorial(seed, participants, images), FACTORIAL)
    cleaned = clean(responses, AnalysisSettings(), FACTORIAL)
    models = Models.of(cleaned, FACTORIAL)
    found = {"mixed model": models.of_rt()}
    with suppress(NotEnough):  # a cell without errors
        found["accuracy model"] = models.of_accuracy()
    verdicts = {
        f"{name}, {effect}": model[effect]["p"] >= 0.05
        for name, model in found.items()
        for effect in model["effects"]
    }
    in_ms = contrasts(kept_of(cleaned), FACTORIAL)
    return verdicts | {f"contrast, {name}": covers(test, 0) for name, test in in_ms.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    judges = {"published": judge_published, "others": judge_others, "factorial": judge_factorial}
    parser.add_argument("design", choices=judges, nargs="?", default="published")
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--participants", type=int, default=16)
    parser.add_argument("--images", type=int, default=48)
    parser.add_argument("--shared-out", action="store_true", help="as if too large for one fit")
    arguments = parser.parse_args()
    if arguments.shared_out:
        formulas.MAX_SIZE = 50 * arguments.participants * arguments.images
    judge = judges[arguments.design]
    tally = defaultdict(list)
    for seed in progress(range(arguments.studies), "Simulating"):
        for name, verdict in judge(seed, arguments.participants, arguments.images).items():
            tally[name].append(verdict)
    print(f"Simulated: {vars(arguments)}\nShare that covers the truth, ± its Monte Carlo SE at 95%")
    for name, verdicts in tally.items():
        print(f"{name:55}{np.mean(verdicts):7.1%} ± {np.sqrt(0.95 * 0.05 / len(verdicts)):.1%}")


if __name__ == "__main__":
    main()
