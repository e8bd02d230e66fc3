"""The behaviour folder that `analyze` writes, as `model`, `compare` and `power` read it."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..errors import TwodotError, name_some
from ..geometry import DOT_COLUMNS
from ..tables import read_table
from .dots import moved_trials, read_dots
from .manifest import Manifest, read_manifest

KIND = "behavior"
RESPONSES = "responses.csv"
TRIAL_MEANS = "trial_means.csv"
RESULTS = "results.json"

TRIAL_COLUMNS = ("trial", "image", "relation", "distance")
# `excluded` is empty for a kept response, and otherwise names the rule that dropped it.
RESPONSE_COLUMNS = ("participant", *TRIAL_COLUMNS, "rt_ms", "excluded")


@dataclass(frozen=True)
class Behavior:
    folder: Path
    manifest: Manifest
    kept: pd.DataFrame  # the responses that cleaning kept: participant, TRIAL_COLUMNS, rt_ms

    def trial_means_ms(self) -> pd.Series:
        """Mean RT by trial id."""
        return self.kept.groupby("trial")["rt_ms"].mean()

    def require_same_dots(self, dots: pd.DataFrame, source: Path) -> None:
        """Refuse `dots`, indexed by trial, that the participants didn't see."""
        if not (path := self.folder / TRIAL_MEANS).is_file():
            return
        seen = read_table(path, [*TRIAL_COLUMNS, *DOT_COLUMNS])
        if moved := moved_trials(dots, read_dots(seen, seen.text("trial"))):
            raise TwodotError(
                f"{source}: the dots of {len(moved)} trials are not where the participants in "
                f"{self.folder} saw them: {name_some(moved)}. "
                "Run the model on the trial set that they saw."
            )


def read_behavior(folder: Path) -> Behavior:
    manifest = read_manifest(folder, KIND)
    table = read_table(folder / RESPONSES, RESPONSE_COLUMNS)
    table.require(*RESPONSE_COLUMNS)
    responses = table.cells[["participant", *TRIAL_COLUMNS]].assign(rt_ms=table.numbers("rt_ms"))
    kept = responses[table.cells["excluded"] == ""]
    return Behavior(folder, manifest, kept.reset_index(drop=True))
