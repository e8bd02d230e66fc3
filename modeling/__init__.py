"""Modeling: from a trial set, and any RTs, to each model's measures and predictions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .backbones import Backbone, load_backbone
    from .difficulty.applying import predict
    from .difficulty.maps import rt_map
    from .difficulty.selection import select
    from .finetuning.training import finetune
    from .pipeline import model

__all__ = ["Backbone", "finetune", "load_backbone", "model", "predict", "rt_map", "select"]

# Loaded on first use, since torch takes seconds to import.
_MODULES = {
    "Backbone": ".backbones",
    "finetune": ".finetuning.training",
    "load_backbone": ".backbones",
    "model": ".pipeline",
    "predict": ".difficulty.applying",
    "rt_map": ".difficulty.maps",
    "select": ".difficulty.selection",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
