"""The behaviour folder that `analyze` writes, as `model`, `compare` and `power` read it."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..tables import read_table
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


def read_behavior(folder: Path) -> Behavior:
    manifest = read_manifest(folder, KIND)
    table = read_table(folder / RESPONSES, RESPONSE_COLUMNS)
    table.require(*RESPONSE_COLUMNS)
    responses = table.cells[["participant", *TRIAL_COLUMNS]].assign(rt_ms=table.numbers("rt_ms"))
    kept = responses[table.cells["excluded"] == ""]
    return Behavior(folder, manifest, kept.reset_index(drop=True))
