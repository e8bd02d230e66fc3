"""The shortcut test: can the answer be told from where the probe lies, without the objects?"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import GroupKFold

FOLDS = 5
MIN_IMAGES = 10
MAX_FITTED = 3000  # trials that each tree sees


class Shortcut(NamedTuple):
    cue: str
    accuracy: float
    low: float  # a 95% interval over images
    high: float


def probe_cues(trials: pd.DataFrame) -> dict[str, np.ndarray]:
    """What a guesser might use. Edges are left out where masks are lacking."""
    x, y, width, height = trials[["probe_x", "probe_y", "width_px", "height_px"]].to_numpy(float).T
    dx, dy = x - trials["center_x"].to_numpy(), y - trials["center_y"].to_numpy()
    distance = np.hypot(dx, dy)
    border = np.min([x + 1, y + 1, width - x, height - y], axis=0)
    cues = {
        "Position": np.column_stack([dx, dy, x / width, y / height, border]),
        "Direction": np.column_stack([dx / distance, dy / distance]),
    }
    edges = trials.reindex(columns=["probe_edge_px", "probe_clearance_px"]).astype(float)
    if edges.notna().all(axis=1).mean() > 0.9:
        # A gap would be a cue of its own, so it takes the usual value.
        cues["Distance from an edge"] = np.log1p(edges.fillna(edges.median()).to_numpy())
    return cues | {"All together": np.column_stack([*cues.values(), distance])}


def shortcut_test(trials: pd.DataFrame, seed: int = 0) -> list[Shortcut]:
    """A forest's accuracy from each cue, on images that it wasn't fitted on. Chance is 0.5."""
    images = trials["image"].to_numpy()
    if len(set(images)) < MIN_IMAGES:
        return []
    same = (trials["relation"] == "same").to_numpy()
    folds = list(GroupKFold(FOLDS).split(same, groups=images))
    results = []
    for cue, values in probe_cues(trials).items():
        correct = np.zeros(len(same))
        for fitted, held_out in folds:
            fitted = np.random.default_rng(seed).permutation(fitted)[:MAX_FITTED]
            forest = ExtraTreesClassifier(
                24, min_samples_leaf=max(len(fitted) // 150, 3), max_features=1.0, random_state=seed
            )
            forest.fit(values[fitted], same[fitted])
            correct[held_out] = forest.predict(values[held_out]) == same[held_out]
        by_image = pd.Series(correct).groupby(images).mean()
        mean, margin = float(by_image.mean()), 1.96 * float(by_image.sem())
        results.append(Shortcut(cue, mean, max(mean - margin, 0), min(mean + margin, 1)))
    return results
