"""Modeling: from a trial set, and any RTs, to each model's measures and predictions."""

from typing import TYPE_CHECKING

from twodot.lazy import load_on_use

if TYPE_CHECKING:
    from .backbones import Backbone, load_backbone
    from .difficulty.applying import predict
    from .difficulty.maps import rt_map
    from .difficulty.selection import select
    from .finetuning.training import finetune
    from .pipeline import model

__all__ = ["Backbone", "finetune", "load_backbone", "model", "predict", "rt_map", "select"]

# Loaded on first use, since torch takes seconds to import.
_HOMES = {
    "Backbone": ".backbones",
    "finetune": ".finetuning.training",
    "load_backbone": ".backbones",
    "model": ".pipeline",
    "predict": ".difficulty.applying",
    "rt_map": ".difficulty.maps",
    "select": ".difficulty.selection",
}
__getattr__ = load_on_use(__name__, _HOMES)
