"""A model's folder: what `model` writes and `compare` reads."""

from typing import Any

from pydantic import BaseModel

KIND = "predictions"
PREDICTIONS = "predictions.csv"  # `trial`, then a column a predictor; higher means slower
METRICS = "metrics.json"
DOTS = "dots.csv"  # where each trial's dots lay, since two sets can share their trials' ids
MEASURES = "measures.csv"  # each trial's object AUC and grouping answer

# Columns of predictions.csv. One that ends in TRIAL_FOLDS was cross-validated over trials, as in
# the paper, and so has seen the RTs of each image's other trials.
READOUT = "readout"
LINEAR = "linear"
SPREAD = "spread"
SPREAD_2023 = "spread_2023"
GROWTH_CONE = "growth_cone"
DIFFICULTY = "difficulty"
TRIAL_FOLDS = "_trial_folds"
IN_MS = (READOUT, LINEAR, DIFFICULTY)  # the others only rank the trials


class Roc(BaseModel):
    false_positive_rate: list[float]
    true_positive_rate: list[float]


class Metrics(BaseModel):
    """A figure is None where the inputs didn't allow it; `left_out` says why."""

    name: str
    backbone: str | None = None  # timm's name
    finetuned_from: str | None = None  # the timm name of the model before Gram alignment
    random_weights: bool = False
    n_trials: int = 0
    grouping_accuracy: float | None = None  # 0 to 1
    grouping_accuracy_interval: tuple[float, float] | None = None
    object_auc: float | None = None
    object_auc_interval: tuple[float, float] | None = None
    object_roc: Roc | None = None
    left_out: dict[str, str] = {}
    details: dict[str, Any] = {}
