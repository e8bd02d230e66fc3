"""Do the behaviour report's intervals and tests hold their levels?

Simulates small studies whose truth is known, with the published study's variances, and counts how
often each 95% interval covers the truth and each test rejects a null effect.

    python benchmarks/analysis_calibration.py [--studies 1000] [--participants 16] [--images 48]
"""

import argparse
from collections import defaultdict

import numpy as np
import pandas as pd

from twodot.analysis.cleaning import clean, kept_of
from twodot.analysis.responses import complete
from twodot.analysis.statistics.contrasts import EFFECTS, WEIGHTS, contrasts
from twodot.analysis.statistics.covariates import covariates
from twodot.analysis.statistics.mixed import mixed_model
from twodot.analysis.statistics.trials import trial_table
from twodot.console import progress
from twodot.settings.analysis import AnalysisSettings

# In log RT. The distance effect is the null one.
INTERCEPT = np.log(850)
TRUTH = np.array([0.07, 0.0, -0.045])
SD_PARTICIPANT, SD_IMAGE, SD_TRIAL, SD_NOISE = 0.18, 0.056, 0.06, 0.224
SD_SLOPES = np.array([0.055, 0.015, 0.015])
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


def judge(seed: int, participants: int, images: int) -> dict[str, bool]:
    """For one study: did each interval cover the truth, and each null test reject?"""
    kept = kept_of(clean(complete(simulate_study(seed, participants, images)), AnalysisSettings()))
    model, in_ms = mixed_model(kept), contrasts(kept)

    def covers(test: dict[str, float], truth: float) -> bool:
        return test["low"] <= truth <= test["high"]

    verdicts = {}
    for effect, truth in zip(EFFECTS, TRUTH, strict=True):
        verdicts[f"covers: mixed model, {effect}"] = covers(model[effect], truth)
    for name, weights in WEIGHTS.items():
        verdicts[f"covers: contrast, {name}"] = covers(in_ms[name], weights @ true_means_ms())

    # A covariate of the image that has nothing to do with RT.
    design = kept.groupby("trial")[
        ["image", "relation", "distance", "center_x", "center_y"]
    ].first()
    area = np.random.default_rng([seed, 1]).random(images + 1)[design["image"].astype(int)]
    design = design.assign(probe_x=np.nan, probe_y=np.nan, center_area_px=area)
    unrelated = covariates(trial_table(design, kept, kept.assign(correct=1)))["center_area_px"]
    over_participants = contrasts(kept, log_rt=True)["distance"]["by_participant"]
    return verdicts | {
        "covers: covariate": covers(unrelated, 0),
        "rejects null: mixed model": model["distance"]["p"] < 0.05,
        "rejects null: ANOVA over participants": over_participants["p"] < 0.05,
        "slopes converged": model["slopes"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--participants", type=int, default=16)
    parser.add_argument("--images", type=int, default=48)
    arguments = parser.parse_args()
    tally = defaultdict(list)
    for seed in progress(range(arguments.studies), "Simulating"):
        for name, verdict in judge(seed, arguments.participants, arguments.images).items():
            tally[name].append(verdict)
    print(
        f"{arguments.studies} simulated studies of {arguments.participants} participants "
        f"and {arguments.images} images"
    )
    for name, verdicts in tally.items():
        print(f"{name:45}{np.mean(verdicts):7.1%}")


if __name__ == "__main__":
    main()
