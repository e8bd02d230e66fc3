"""Planned contrasts and slopes, with intervals that hold for new participants and new images."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from twodot.design import RELATIONS, Design, Term, term_name

from .cells import Indices, cell_codes, split_factors, varying_within
from .estimates import (
    Floats,
    NotEnough,
    Result,
    as_percent,
    mean_test,
    sum_test,
    t_test,
    two_way_variance,
)

_OBJECTS = {"same": "same object", "different": "different objects"}


@dataclass(frozen=True)
class Contrast:
    label: str
    weights: Floats  # on the means of `design.conditions`


def planned_contrasts(design: Design) -> dict[str, Contrast]:
    """Each effect, then distance within each relation, and relation within each other level.

    A factor with more than two levels contributes its last level minus its first.
    """
    planned = {
        term_name(term): Contrast(term_label(design, term), _last_minus_first(design, term))
        for term in design.terms()
    }
    cells = pd.DataFrame(design.cells())

    def only(effect: str, factor: str, level: str, where: str) -> Contrast:
        chosen = (cells[factor] == level).to_numpy()
        label = f"{_difference(design, effect).capitalize()}, {where}"
        return Contrast(label, planned[effect].weights * chosen / chosen.mean())

    if "distance" in planned:
        for relation in RELATIONS:
            where = _OBJECTS[relation]
            planned[f"distance_{relation}"] = only("distance", "relation", relation, where)
    for factor in filter(planned.__contains__, design.names[1:]):
        for level in design.levels[factor]:
            name = f"relation_{level}" if factor == "distance" else f"relation_{factor}_{level}"
            planned[name] = only("relation", factor, level, level)
    return planned


def main_effects(design: Design) -> list[str]:
    """The effects that summaries show: each factor, and relation × distance."""
    return [name for name in map(term_name, design.terms()) if ":" not in name]


def term_label(design: Design, term: Term) -> str:
    if len(term) == 1:
        return f"{term[0].capitalize()}: {_difference(design, term[0])}"
    if term_name(term) == "interaction" and len(design.levels["distance"]) == 2:
        return "Interaction: distance effect, different − same"
    return " × ".join(f"({_difference(design, name)})" for name in term)


def _difference(design: Design, factor: str) -> str:
    return f"{design.levels[factor][-1]} − {design.levels[factor][0]}"


def _last_minus_first(design: Design, term: Term) -> Floats:
    codes = [np.array(list(design.codes(name).values())) for name in term]
    steps = reduce(np.kron, [code[-1] - code[0] for code in codes])
    return np.asarray(steps @ np.array(design.contrasts(term))).round(12)


def contrasts(
    kept: pd.DataFrame,
    design: Design,
    planned: Mapping[str, Contrast] | None = None,
    *,
    log_rt: bool = False,
) -> Result:
    """Each contrast of the participants' cell means, in ms or, on log RT, in percent.

    A contrast takes the participants who have responses in all of their cells that it weighs.
    """
    values = kept["rt_ms"].to_numpy(float)
    values = np.log(values) if log_rt else values
    sample, cells, width = _Sample.of(kept, design), cell_codes(kept, design), design.n_cells()
    slots, size = width * sample.people + cells, width * len(sample.groups)
    counts = np.bincount(slots, minlength=size)
    means = np.bincount(slots, values, size) / counts.clip(1)
    residuals = (values - means[slots]) / (counts[slots] - 1).clip(1)
    group_of_cell = cell_codes(pd.DataFrame(design.cells()), design, sample.between)
    own_cells = sample.groups[:, None] == group_of_cell
    lacking = own_cells & (counts.reshape(-1, width) == 0)

    results = {}
    for name, contrast in (planned or planned_contrasts(design)).items():
        weighed = contrast.weights != 0
        usable = own_cells[:, weighed].any(axis=1) & ~lacking[:, weighed].any(axis=1)
        if set(sample.groups[usable]) != set(group_of_cell[weighed]):
            continue
        scores = np.where(usable, means.reshape(-1, width) @ contrast.weights, np.nan)
        both, alone = sample.tests(scores, contrast.weights[cells] * residuals, weighed[cells])
        if log_rt:
            both, alone = as_percent(both), as_percent(alone)
        unit = "%" if log_rt else "ms"
        results[name] = both | {"unit": unit, "label": contrast.label, "by_participant": alone}
    if not results:
        raise NotEnough("no participant has responses in two conditions that could be compared")
    return results


def slopes(kept: pd.DataFrame, design: Design, distance_deg: pd.Series) -> Result:
    """For each relation, the rise of RT with the dots' true distance, in ms a degree.

    The regression is within each participant and each cell of the other factors. `distance_deg`
    is indexed by trial.
    """
    rows = kept.assign(distance_deg=kept["trial"].map(distance_deg)).dropna(subset="distance_deg")
    if rows.empty:
        raise NotEnough(
            "the dots' distances are unknown. Give the trial set with --trials, or "
            "design.distances_px in the study file"
        )
    found: Result = {r: _slope(rows[rows["relation"] == r], design) for r in RELATIONS}
    if not any(found.values()):
        raise NotEnough("no participant has responses at two distances")
    return found


def _slope(rows: pd.DataFrame, design: Design) -> Result | None:
    if not varying_within(rows, "participant", ["distance"]):
        return None
    sample = _Sample.of(rows, design)
    others = tuple(name for name in design.names if name != "distance")
    values = rows[["distance_deg", "rt_ms"]]
    alike = values.groupby(sample.people * design.n_cells() + cell_codes(rows, design, others))
    x, y = (values - alike.transform("mean")).to_numpy(float).T

    # Each group of participants gets its own slope, and counts alike.
    groups, group = pd.factorize(sample.groups)[0], sample.groups[sample.people]
    spread = np.bincount(group, x * x)[sample.groups]  # by participant
    if not (spread > 1e-9).all():
        return None
    slope = np.bincount(group, x * y)[sample.groups] / spread
    pulls = (
        x * (y - slope[sample.people] * x) * (np.bincount(groups)[groups] / spread)[sample.people]
    )
    n_groups = groups.max() + 1
    scores = (slope + np.bincount(sample.people, pulls)) / n_groups
    # A residual lacks the part of its image's effect that went into its cell's mean, and the
    # part that went into the slope.
    sizes, n_images = alike["rt_ms"].transform("size").to_numpy(), sample.images.max() + 1
    shares = pulls / n_groups * sizes / (sizes - 1).clip(1)
    shares *= n_images / max(n_images - 1, 1)
    test, _ = sample.tests(scores, shares, np.ones(len(rows), bool))
    return {"ms_per_deg": test.pop("estimate"), **test}


@dataclass(frozen=True)
class _Sample:
    """Who gave each response, and to which image."""

    people: Indices
    images: Indices
    pairs: Indices  # of participant and image
    between: Term  # the factors that vary only between participants
    groups: Indices  # each participant's cell of those

    @classmethod
    def of(cls, rows: pd.DataFrame, design: Design) -> "_Sample":
        people, images = (pd.factorize(rows[unit])[0] for unit in ("participant", "image"))
        between = split_factors(rows, design, "participant")[1]
        first = rows.iloc[np.unique(people, return_index=True)[1]]
        pairs = pd.factorize(images * len(first) + people)[0]
        return cls(people, images, pairs, between, cell_codes(first, design, between))

    def tests(
        self, scores: Floats, shares: Floats, used: NDArray[np.bool_]
    ) -> tuple[Result, Result]:
        """Of the sum of the groups' mean scores: over participants and images, and the first alone.

        `scores` is NaN for a participant who has none. `shares` is how much of a score's error
        each response accounts for, and `used` tells the responses that enter a score.
        """
        usable = ~np.isnan(scores)
        groups = np.unique(self.groups[usable])
        alone = sum_test([mean_test(scores[self.groups == group]) for group in groups])
        n = int(usable.sum())
        dz = alone["t"] / np.sqrt(n) if len(groups) == 1 else np.nan
        by_participant = alone | {"n": n, "dz": dz}
        used = used & usable[self.people]
        n_images = int(np.count_nonzero(np.bincount(self.images[used])))
        if n_images < 2 or np.isnan(alone["se"]):
            return t_test(alone["estimate"], np.nan, np.nan), by_participant

        sizes = np.bincount(self.groups, usable).clip(1)[self.groups]
        shares = shares * used / sizes[self.people]
        over_images, both = (
            float(np.sum(np.bincount(unit, shares) ** 2)) for unit in (self.images, self.pairs)
        )
        variance, df = two_way_variance(
            alone["se"] ** 2, alone["df"], over_images, n_images - 1, both
        )
        return t_test(alone["estimate"], np.sqrt(variance), df), by_participant
