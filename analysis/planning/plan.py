"""The result of `power`, for the terminal, a notebook and a report."""

import itertools
import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from twodot.formats.manifest import Manifest
from twodot.numerals import number
from twodot.report import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    figure_style,
    labels,
    mark_origin,
    notebook_html,
    panels,
)
from twodot.settings.comparison import PowerSettings

MODELS, CEILING = "models", "ceiling"  # columns of the table, beside the effects
_MAX_PANELS = 12


@dataclass(frozen=True, repr=False)
class PowerPlan:
    """The power of studies of several sizes.

    Attributes
    ----------
    table
        A row for each size: participants, images, the power for each effect, the power to tell
        the two `models` apart, and the expected ceiling and bound of mean RTs.
    effects_percent
        Each effect as it was taken to be true, in percent of RT. For a factor with more than two
        levels it is the last minus the first, while the power is that of its F test.
    models
        The two predictors, each with its ρ with the data's trial means; empty if none were given.
    tables, figures
        DataFrames and Matplotlib figures, by name.
    report
        The path of report.html, or None if no folder was written.
    """

    table: pd.DataFrame
    effects_percent: dict[str, float]
    models: dict[str, float]
    titles: dict[str, str]  # of each column that has a power
    kept_share: float
    manifest: Manifest
    settings: PowerSettings
    warnings: list[str]
    report: Path | None

    def grid(self, column: str) -> pd.DataFrame:
        """One column of `table`, as participants by images."""
        return self.table.pivot(index="participants", columns="images", values=column)

    def smallest(self, effect: str) -> dict[str, int] | None:
        """The study with the fewest participants, then images, that reaches the target."""
        enough = self.table[self.table[effect] >= self.settings.target]
        sizes = enough[["participants", "images"]].sort_values(["participants", "images"])
        return None if sizes.empty else {name: int(size) for name, size in sizes.iloc[0].items()}

    def advice(self, effect: str) -> str:
        target, size = f"{self.settings.target:.0%} power", self.smallest(effect)
        if size is None:
            return f"none of the sizes tried reaches {target}"
        return f"{target} with {size['participants']} participants and {size['images']} images"

    def taken_as_true(self, effect: str) -> str:
        if effect == MODELS:
            return "ρ = " + " against ".join(number(rho, 2) for rho in self.models.values())
        return f"{self.effects_percent[effect]:+.1f}% of RT"

    def summary(self) -> dict[str, Any]:
        """The contents of results.json."""
        return self.manifest.model_dump(
            include={"format_version", "origin", "synthetic_images"}
        ) | {
            "effects_percent": self.effects_percent,
            "models": self.models,
            "smallest": {effect: self.smallest(effect) for effect in self.titles},
            "studies": self.table.to_dict("records"),
        }

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        advice = {
            effect: (title, self.taken_as_true(effect), self.advice(effect))
            for effect, title in self.titles.items()
        }
        columns = ["what", "taken as true", "with the fewest participants"]
        return {
            "power": self.table,
            "advice": pd.DataFrame.from_dict(advice, "index", columns=columns),
        }

    @cached_property
    def figures(self) -> dict[str, Figure]:
        return {"power": mark_origin(self.draw(), self.manifest)}

    @figure_style()
    def draw(self) -> Figure:
        """A new figure of the power curves."""
        # Of a large design's many effects, the highest interactions give way.
        simplest = sorted(self.titles, key=lambda effect: effect.count(":"))[: _MAX_PANELS - 1]
        columns = [effect for effect in self.titles if effect in simplest]
        titles = [textwrap.fill(self.titles[effect], 32) for effect in columns]
        figure, grid = panels([*titles, "Noise ceiling"], height=2.0, columns=3)
        for axes, column in zip(grid, [*columns, CEILING], strict=True):
            colors = itertools.cycle((GREY, PURPLE, ORANGE, GREEN, BLUE))
            looks = zip(colors, itertools.cycle("v^Dso<"))
            for (images, curve), (color, marker) in zip(
                self.grid(column).items(), looks, strict=False
            ):
                axes.plot(curve, color=color, marker=marker, ms=3, label=f"{images} images")
            if column != CEILING:
                axes.axhline(self.settings.target, color=GREY, ls=":", lw=1)
            axes.set(
                ylim=(0, 1.03), xlabel="Participants", ylabel="ρ" if column == CEILING else "Power"
            )
        figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
        return figure

    def text(self) -> str:
        """Every table, as the command prints them."""
        headings = {
            effect: f"{title} ({self.taken_as_true(effect)}): {self.advice(effect)}"
            for effect, title in self.titles.items()
        }
        grids = [
            f"{heading}\n{self.grid(column).to_string(float_format='{:.2f}'.format, na_rep='-')}\n"
            for column, heading in (headings | {CEILING: "Noise ceiling"}).items()
        ]
        return "\n".join(labels(self.manifest) + grids)

    def __repr__(self) -> str:
        effect = MODELS if self.models else "relation"
        lines = [*labels(self.manifest), f"For {effect}: {self.advice(effect)}."]
        size = f"{len(self.table)} sizes of study"
        return f"<PowerPlan of {size}. {' '.join(lines)} See .table, .tables and .figures.>"

    def _repr_html_(self) -> str:
        lines = labels(self.manifest) + self.warnings
        return notebook_html("Planning a study", lines, {"Advice": self.tables["advice"]})
