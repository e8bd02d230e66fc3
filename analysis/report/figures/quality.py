"""Figures of accuracy, of other ways to clean the data, and of practice."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from twodot.design import Design
from twodot.report import GREY, ONE_COLUMN

from ...statistics.cells import cell_codes
from ...statistics.estimates import Result
from .marks import forest, level_axis, panels, relation_lines


def accuracy(found: Result, people: pd.DataFrame, design: Design) -> Figure:
    titles = ["By condition", "Each participant", "By RT quintile, ± SEM"]
    figure, (cells, between, within) = made = panels(titles, height=2.1)
    rows = pd.DataFrame(found["conditions"].values())
    places = cell_codes(pd.DataFrame(design.cells()), design, ("relation", "distance"))
    # The SEMs of a larger design's cells are in the table; those of their averages don't follow.
    errors = None if design.factors else rows["sem"]
    relation_lines(cells, rows["mean"].groupby(places).mean(), errors)
    level_axis(cells, "distance", design.levels["distance"])
    cells.set(ylabel="Correct", title="By condition" if design.factors else "By condition, ± SEM")
    figure.legend(*cells.get_legend_handles_labels(), loc="outside upper left", ncols=2)
    between.plot(people["median_rt_ms"], people["accuracy"], "o", color=GREY, alpha=0.7, mew=0)
    between.set_xlabel("Median RT (ms)")
    fifths = pd.DataFrame(found["by_speed"])
    within.errorbar(fifths["rt_ms"], fifths["mean"], fifths["sem"], fmt="ko-", elinewidth=0.8)
    within.set_xlabel("RT (ms)")
    for axes in made[1]:
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    return figure


def sensitivity(choices: Sequence[Result]) -> Figure:
    """The choices that share the reported unit."""
    effects = list(choices[0]["effects"])
    unit = choices[0]["effects"][effects[0]]["unit"]
    alike = [c for c in choices if c["effects"].get(effects[0], {}).get("unit") == unit]
    titles = [effect.capitalize() for effect in effects]
    figure, made = panels(titles, height=0.7 + 0.16 * len(alike), columns=3)
    for at, (axes, effect) in enumerate(zip(made, effects, strict=True)):
        tests = pd.DataFrame([choice["effects"].get(effect, {}) for choice in alike])
        forest(axes, tests, [] if at % 3 else [choice["choice"] for choice in alike])
        axes.set_xlabel(f"Effect ({unit}), 95% CI")
    return figure


def practice(found: Result) -> Figure:
    figure, (axes,) = panels([""], height=1.9, width=ONE_COLUMN)
    curve = pd.DataFrame(found["curve"])
    axes.errorbar(curve["progress"], curve["mean_ms"], curve["sem_ms"], fmt="ko-", elinewidth=0.8)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="Part of the session", ylabel="Mean RT (ms)", xlim=(0, 1))
    return figure
