"""Figures of RT by condition."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from twodot.design import Design
from twodot.report import GREY, ONE_COLUMN, TWO_COLUMNS, condition_styles

from ...statistics import means
from ...statistics.cells import cell_codes, cell_means
from ...statistics.contrasts import planned_contrasts
from ...statistics.estimates import Result
from .marks import (
    RELATION_STYLES,
    legend_beside,
    level_axis,
    panels,
    points,
    pooled,
    relation_lines,
)

_APART = 0.16  # of the two relations' points from their tick


def condition_means(kept: pd.DataFrame, design: Design) -> Figure:
    design = pooled(design)
    titles = ["Each participant", "Participants, 95% CI", "Trials, ± SEM", "Individual effects"]
    figure, (each, over_people, over_trials, effects) = panels(titles, height=2.3)
    cells = means.condition_means(kept, design).values()
    people, trials = (
        pd.DataFrame([cell[unit] for cell in cells]) for unit in ("by_participant", "by_trial")
    )
    _participants(each, cell_means(kept, design, "participant"))
    relation_lines(over_people, people["mean_ms"], people["within_margin_ms"])
    relation_lines(over_trials, trials["mean_ms"], trials["sem_ms"])
    over_trials.sharey(over_people)
    for axes in (each, over_people, over_trials):
        level_axis(axes, "distance", design.levels["distance"])
    each.set_ylabel("Mean RT (ms)")
    figure.legend(*each.get_legend_handles_labels(), loc="outside upper center", ncols=2)

    planned = planned_contrasts(design)
    names = {
        "relation": "relation",
        "distance_same": "distance,\nsame",
        "distance_different": "distance,\ndifferent",
    }
    names = {name: label for name, label in names.items() if name in planned}
    for at, name in enumerate(names):
        found = means.participants_effects(kept, design, planned[name].weights)
        points(effects, at, found, width=0.5)
        effects.plot([at - 0.35, at + 0.35], [found.mean()] * 2, color="black")
    effects.axhline(0, color=GREY, linewidth=0.6)
    effects.set_xticks(range(len(names)), list(names.values()), fontsize=6)
    effects.set_ylabel("Difference in RT (ms)")
    return figure


def _participants(axes: Axes, people: pd.DataFrame) -> None:
    """Their points and their mean. `people` has the columns of "same", then of "different"."""
    styles, width = list(RELATION_STYLES.values()), people.shape[1] // 2
    for at, condition in enumerate(people):
        relation, place = divmod(at, width)
        points(
            axes,
            place + (_APART if relation else -_APART),
            people[condition],
            styles[relation].color,
        )
    relation_lines(axes, people.mean(), None, _APART)


def factors(kept: pd.DataFrame, design: Design) -> Figure:
    """A panel for each declared factor, with a line for each relation and distance."""
    names, core = list(design.factors), pooled(design).conditions
    width = min(TWO_COLUMNS, ONE_COLUMN + 1.9 * (len(names) - 1))
    figure, made = panels([""] * len(names), height=2.4, width=width, columns=3)
    for axes, name in zip(made, names, strict=True):
        shown = Design(distances_px=design.distances_px, factors={name: design.factors[name]})
        cells = pd.DataFrame(
            [c["by_participant"] for c in means.condition_means(kept, shown).values()]
        )
        mean, error = (
            cells[key].to_numpy().reshape(len(core), -1) for key in ("mean_ms", "sem_ms")
        )
        shifts = np.linspace(-0.12, 0.12, len(core))
        for at, (condition, style) in enumerate(condition_styles(core).items()):
            x = np.arange(mean.shape[1]) + shifts[at]
            axes.errorbar(x, mean[at], error[at], label=condition, elinewidth=0.6, **style.look)
        level_axis(axes, name, design.levels[name])
        if axes is not made[0]:
            axes.sharey(made[0])
    made[0].set_ylabel("Mean RT (ms)")
    legend_beside(figure, made[0])
    return figure


def distributions(
    kept: pd.DataFrame, trials: pd.DataFrame, results: Result, design: Design
) -> Figure:
    design, quantiles = pooled(design), results["quantiles"]
    advantage = quantiles and quantiles["advantage"]
    titles = ["All responses", "Trial means", *(["Advantage by quantile"] if advantage else [])]
    figure, (density, cumulative, *last) = panels(titles, height=2.2)
    low, high = kept["rt_ms"].quantile([0, 0.995])
    n_bins = int(np.clip(np.sqrt(len(kept) / design.n_cells()), 5, 45))
    edges, timed = np.linspace(low - 1, high + 1, n_bins), trials.dropna(subset="mean_rt_ms")
    of_response, of_trial = cell_codes(kept, design), cell_codes(timed, design)
    for cell, (condition, style) in enumerate(condition_styles(design.conditions).items()):
        if len(rt_ms := kept["rt_ms"][of_response == cell]):
            shares = np.histogram(rt_ms, edges)[0] / len(rt_ms)
            middles = (edges[1:] + edges[:-1]) / 2
            density.plot(middles, shares, color=style.color, linestyle=style.line, label=condition)
            cumulative.ecdf(
                timed["mean_rt_ms"][of_trial == cell], color=style.color, linestyle=style.line
            )
    density.set(xlabel="RT (ms)", ylabel="Share of responses", ylim=(0, None))
    cumulative.set(xlabel="Mean RT (ms)", ylabel="Cumulative share of trials")
    figure.legend(loc="outside upper center", ncols=min(design.n_cells(), 5), handlelength=2.6)
    for axes in last:
        tests, x = pd.DataFrame(advantage), quantiles["quantiles"]
        axes.errorbar(
            x, tests["estimate"], tests["high"] - tests["estimate"], fmt="ko-", elinewidth=0.8
        )
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.set(xticks=x, xlabel="Quantile of RT", ylabel="Different − same (ms)")
    return figure
