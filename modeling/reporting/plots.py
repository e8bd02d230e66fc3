"""Figures that sum over all trials."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from twodot.conditions import CONDITIONS
from twodot.report import BLUE, CONDITION_COLORS, CONDITION_MARKERS, GREY


def object_curves(curves: NDArray[Any], rows: Sequence[Mapping[str, Any]], unit: str) -> Figure:
    """The ROC of each layer or head (the paper's 5B and 5C), and its area with the interval."""
    figure = Figure(figsize=(7.2, 3.3))
    roc, areas = figure.subplots(1, 2)
    colors = mpl.colormaps["viridis"](np.linspace(0, 0.92, len(curves))[::-1])
    for row in rows:
        number, color = row["number"], colors[row["number"] - 1]
        roc.plot(*np.pad(curves[number - 1], ((0, 0), (0, 1)), constant_values=1), color=color)
        areas.plot([number] * 2, row["interval"], color=color)
        areas.plot(number, row["auc"], "o", color=color)
    roc.plot([0, 1], [0, 1], ":", color=GREY)
    roc.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
    areas.axhline(0.5, linestyle=":", color=GREY)
    numbers = range(1, len(curves) + 1, 1 + len(curves) // 17)
    areas.set(xlabel=unit.capitalize(), ylabel="Object AUC", xticks=numbers)
    areas.set_ylim(top=1)
    return figure


def by_condition(values: pd.Series, conditions: pd.Series, rt_ms: pd.Series, label: str) -> Figure:
    """A predictor's distribution, and its means (the 2023 paper's 3D) beside people's."""
    timed = rt_ms.notna().any()
    figure = Figure(figsize=(9 if timed else 6.2, 2.9))
    shares, means, *people = figure.subplots(1, 3 if timed else 2)
    for condition in CONDITIONS:
        if not (own := values[conditions == condition].dropna()).empty:
            style = "-" if condition.endswith("close") else "--"
            shares.ecdf(own, color=CONDITION_COLORS[condition], linestyle=style, label=condition)
    shares.set(xlabel=label, ylabel="Share of trials up to here")
    shares.legend(fontsize=7)
    _condition_means(means, values, conditions, label, "Model")
    for axes in people:
        _condition_means(axes, rt_ms, conditions, "RT (ms)", "Participants")
    return figure


def _condition_means(
    axes: Axes, values: pd.Series, conditions: pd.Series, label: str, title: str
) -> None:
    summary = values.groupby(conditions).agg(["mean", "sem"]).reindex(CONDITIONS)
    for place, (condition, mean, sem) in enumerate(summary.itertuples()):
        marker, color = CONDITION_MARKERS[condition], CONDITION_COLORS[condition]
        axes.errorbar(place, mean, np.nan_to_num(sem), marker=marker, color=color)
    axes.set_xticks(range(len(CONDITIONS)), [name.replace("-", "\n") for name in CONDITIONS])
    axes.set(ylabel=label, title=title, xlim=(-0.5, len(CONDITIONS) - 0.5))


def correlations(scores: Mapping[str, Mapping[str, Any]], leaky: Sequence[str]) -> Figure:
    """Each predictor's ρ with the trial means; open markers for folds over trials."""
    figure = Figure(figsize=(6, 0.8 + 0.28 * len(scores)))
    axes = figure.subplots()
    for place, (name, score) in enumerate(scores.items()):
        axes.plot(score["interval"], [place] * 2, color=BLUE)
        face = "white" if name in leaky else BLUE
        axes.plot(score["rho"], place, "o", color=BLUE, markerfacecolor=face)
    axes.axvline(0, linestyle=":", color=GREY)
    axes.set_yticks(range(len(scores)), list(scores))
    axes.set(xlabel="Spearman ρ with the trials' mean RTs", ylim=(len(scores) - 0.5, -0.5))
    return figure
