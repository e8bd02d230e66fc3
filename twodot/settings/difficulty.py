from typing import Literal, get_args

from pydantic import Field, field_validator

from .base import Settings

Cue = Literal[
    "grouping",
    "identity",
    "context",
    "contrast",
    "affinity",
    "line",
    "surroundings",
    "spread",
    "pixels",
    "geometry",
]
CUES: tuple[Cue, ...] = get_args(Cue)


class DifficultySettings(Settings):
    enabled: bool = True
    """Whether `model` fits the predictor, given RTs."""
    cues: tuple[Cue, ...] = CUES
    """What the RT is predicted from. Leave one out to see how much it carries; the grouping
    readout still sees all measures."""
    map_step_px: int = Field(8, ge=2, le=64)
    """Spacing of the probe positions in the RT map of `predict --map`, in image pixels."""

    @field_validator("cues")
    @classmethod
    def _some_cue(cls, cues: tuple[Cue, ...]) -> tuple[Cue, ...]:
        if not cues:
            raise ValueError("name at least one cue")
        return tuple(cue for cue in CUES if cue in cues)
