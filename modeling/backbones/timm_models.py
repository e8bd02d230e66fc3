"""A timm model: with its published weights, a checkpoint's, or random ones."""

import difflib
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch

from twodot.errors import TwodotError, WeightsUnavailableError, name_some

from .backbone import Backbone
from .checkpoint_fitting import load_checkpoint

# How timm's families are told to accept any image size; a CNN needs nothing.
_ANY_SIZE: dict[str, Any] = {"dynamic_img_size": True, "strict_img_size": False}


def load_timm_model(
    architecture: str, name: str, file: Path | None, key: str, *, random_weights: bool
) -> Backbone:
    notes: list[str] = []
    if random_weights:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            module = _create(architecture)
    elif file:
        module, notes = load_checkpoint(partial(_create, architecture), file, architecture, key)
    else:
        module = _download(architecture)
    config = module.pretrained_cfg
    timm_name = ".".join(filter(None, (config["architecture"], config.get("tag"))))
    backbone = Backbone(module, name, timm_name=timm_name, random_weights=random_weights)
    backbone.architecture = (timm.__version__, timm_name)
    backbone.notes = notes
    return backbone


def require_known(architecture: str, short_names: list[str]) -> None:
    """Refuse a name that timm doesn't know, with the nearest that it does."""
    if architecture.startswith(("hf-hub:", "local-dir:")):
        return
    if not timm.is_model(architecture):
        known = [*short_names, *timm.list_models()]
        close = difflib.get_close_matches(architecture.lower(), known, n=1)
        hint = f" Did you mean '{close[0]}'?" if close else ""
        raise TwodotError(
            f"'{architecture}' is not a model's name or a run's folder.{hint} Any timm name "
            f"works, or OWNER/NAME from Hugging Face. The paper's are {', '.join(short_names)}."
        )
    base, _, tag = architecture.partition(".")
    if tag and architecture not in (tagged := timm.list_pretrained(f"{base}.*")):
        raise TwodotError(f"timm has no weights '{tag}' for {base}. It has: {name_some(tagged)}.")


def _create(architecture: str, **options: Any) -> Any:
    for option, value in _ANY_SIZE.items():
        try:
            return timm.create_model(architecture, **options, **{option: value})
        except TypeError as error:
            if option not in str(error):
                raise
    return timm.create_model(architecture, **options)


def _download(architecture: str) -> Any:
    try:
        return _create(architecture, pretrained=True)
    except Exception as error:  # the hub's client raises many kinds, which change with its version
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise WeightsUnavailableError(
            f"The weights of {architecture} can't be downloaded ({cause}). Check the network; if "
            "the model is gated, accept its licence on huggingface.co and run `hf auth login`. Or "
            f"download its checkpoint elsewhere, and give {architecture}=FILE as the model's name."
        ) from error
