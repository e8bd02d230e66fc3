"""What a reader returns."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd


@dataclass(frozen=True)
class Source:
    path: Path
    description: str  # how it was read, for the report
    responses: pd.DataFrame  # in the columns of `responses.complete`
    files: list[Path]
    trials: pd.DataFrame | None = None  # sizes and dots, where the input lists its trials
    experiment: dict[str, object] = field(default_factory=dict)  # a dataset's timing and window
    notes: list[str] = field(default_factory=list)
