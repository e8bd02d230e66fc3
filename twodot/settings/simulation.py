"""The truth behind simulated participants."""

from typing import Self

from pydantic import Field, model_validator

from ..conditions import CELLS
from .base import Settings


class SimulationSettings(Settings):
    mean_rt_ms: float = Field(880, gt=0, le=10_000)
    """The population's mean RT over the four conditions."""
    relation_effect_ms: float = 65
    """Different minus same: the same-object advantage."""
    same_distance_effect_ms: float = 35
    """Far minus close, on the same object."""
    different_distance_effect_ms: float = 0
    """Far minus close, on different objects."""
    shift_ms: float = Field(250, ge=50)
    """No RT is shorter. The time above it is log-normal, so RTs are skewed."""
    participant_sd: float = Field(0.25, ge=0, le=1)
    """How participants differ in speed, as the SD of that time's logarithm."""
    image_sd: float = Field(0.08, ge=0, le=1)
    """How images differ, on the same scale."""
    trial_sd: float = Field(0.08, ge=0, le=1)
    """How an image's four trials differ beyond their conditions, on the same scale."""
    noise_sd: float = Field(0.35, ge=0, le=1)
    """How responses differ beyond all that, on the same scale."""
    error_rate: float = Field(0.1, ge=0, le=1)
    """The share of responses that are wrong."""
    fixation_break_rate: float = Field(0.07, ge=0, le=1)
    """The share of trials in which gaze jumps to the probe."""

    def condition_mean_ms(self, relation: str, distance: str) -> float:
        same = relation == "same"
        distance_effect = (
            self.same_distance_effect_ms if same else self.different_distance_effect_ms
        )
        return (
            self.mean_rt_ms
            + self.relation_effect_ms * (-0.5 if same else 0.5)
            + distance_effect * (-0.5 if distance == "close" else 0.5)
        )

    @model_validator(mode="after")
    def _means_are_possible(self) -> Self:
        if min(self.condition_mean_ms(*cell) for cell in CELLS) <= self.shift_ms:
            raise ValueError("each condition's mean RT must be above shift_ms")
        return self
