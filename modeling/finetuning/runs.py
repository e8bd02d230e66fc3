"""A run's folder: what `finetune` writes and `model` reads. Nothing here needs torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twodot.errors import TwodotError
from twodot.formats.manifest import MANIFEST, read_manifest

KIND = "fine-tuning run"
WEIGHTS = "model.safetensors"  # the whole student, as timm names its tensors
CHECKPOINT = "checkpoint.safetensors"
CURVES = "curves.csv"
SKIPPED = "skipped.csv"


@dataclass(frozen=True)
class Run:
    name: str
    backbone: str  # the student's timm name
    weights: Path
    random_weights: bool  # of the student or the teacher, so not a result
    alignment: str
    teacher: str | None
    details: dict[str, Any]


def is_run(path: Path) -> bool:
    """Whether this is one of twodot's folders; `read_run` names one of the wrong kind."""
    return (path / MANIFEST).is_file()


def read_run(folder: Path) -> Run:
    """Open a finished run."""
    details = read_manifest(folder, KIND).details
    if not details.get("finished"):
        raise TwodotError(
            f"{folder} has not finished training. Wait for it or, if it has stopped, "
            "give the same `twodot finetune` command again: it resumes."
        )
    if not (folder / WEIGHTS).is_file():
        raise TwodotError(f"{folder} has lost its {WEIGHTS}. Restore it.")
    return Run(
        name=folder.resolve().name,
        backbone=details["student"],
        weights=folder / WEIGHTS,
        random_weights=details["random_weights"],
        alignment=details["alignment"],
        teacher=details["teacher"],
        details=details,
    )
