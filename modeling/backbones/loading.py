"""From a name to a backbone with its weights, and never to a random network by accident.

timm and transformers take seconds to import, so each is imported only for a name of its own.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from twodot import extras, paper
from twodot.console import say
from twodot.errors import TwodotError

from .backbone import Backbone
from .finetuned import FinetunedRun, is_run, read_run

SHORT_NAMES = {model.short_name: model.timm_name for model in paper.MODELS}
# Weights that benchmarks/modeling_precision.py has passed. An architecture is no guide, nor is a
# test pattern: ConvNeXt-B's tokens hold on one, yet its AUC on photographs moves by 0.02.
BEAR_BFLOAT16 = {
    "vit_base_patch14_reg4_dinov2.lvd142m",
    "vit_small_patch14_dinov2.lvd142m",
    "facebook/dinov2-small",  # the same weights
    "vit_base_patch16_224.dino",
    "resnet18.a1_in1k",
}


@dataclass(frozen=True)
class _Source:
    """What a model's name stands for."""

    folder_name: str
    architecture: str  # timm's name, or a transformers model's repository or folder
    is_transformers: bool = False
    file: Path | None = None
    key: str = ""  # which of the file's networks
    run: FinetunedRun | None = None


def load_backbone(name: str, *, random_weights: bool = False) -> Backbone:
    """Load a vision network with its weights.

    Parameters
    ----------
    name
        A short name of the paper's (`dinov2`), a timm name, a `transformers` model (`OWNER/NAME`
        or its folder), a fine-tuning run's folder, or `NAME=FILE`, which puts a checkpoint into
        that timm architecture. `NAME=FILE#KEY` chooses among several networks in the file.
    random_weights
        Build the network without its weights, as a control. Every report then says so.

    Returns
    -------
    Backbone
        On the CPU, in float32.

    Examples
    --------
    >>> (features,) = load_backbone("facebook/dinov2-small").features([picture])
    >>> features.tokens[features.grid.patch(x=320, y=240)]
    """
    source = _parse(name)
    if source.is_transformers:
        from .transformers_models import load_transformers_model

        backbone = load_transformers_model(
            source.architecture, source.folder_name, random_weights=random_weights
        )
        backbone.source = source.architecture
        backbone.bears_bfloat16 = source.architecture in BEAR_BFLOAT16 and not random_weights
    else:
        backbone = _load_timm(source, random_weights)
    if random_weights:
        backbone.source = None
    for note in backbone.notes:
        say(f"{backbone.name}: {note}")
    return backbone


def folder_name(name: str) -> str:
    """What a model's results are filed under. Also checks the name, without loading weights."""
    return _parse(name).folder_name


def safe_name(name: str) -> str:
    """A name that is one folder on any system."""
    return re.sub(r"[^\w.+-]+", "-", name).strip("-.") or "model"


def _load_timm(source: _Source, random_weights: bool) -> Backbone:
    from .timm_models import load_timm_model

    file, key, run = source.file, source.key, source.run
    backbone = load_timm_model(
        source.architecture, source.folder_name, file, key, random_weights=random_weights
    )
    has_published_weights = not (file or random_weights)
    backbone.bears_bfloat16 = has_published_weights and backbone.timm_name in BEAR_BFLOAT16
    backbone.source = source.architecture
    if run:
        backbone.source = str(run.weights.parent.resolve())
        backbone.finetuned_from = backbone.timm_name
        backbone.random_weights |= run.random_weights
        backbone.details = {"finetune": run.details}
        # Before and after are compared, so a run takes the precision of its original.
        backbone.bears_bfloat16 = _original_bears_bfloat16(run)
    elif file:
        backbone.source += f"={file.resolve()}#{key}" if key else f"={file.resolve()}"
        backbone.details = {"checkpoint": file.name}
    return backbone


def _original_bears_bfloat16(run: FinetunedRun) -> bool:
    if "bears_bfloat16" in run.details:
        return bool(run.details["bears_bfloat16"])
    original = run.details["started_from"]  # all that format 1 says of it
    names = run.backbone, run.backbone.partition(".")[0]
    is_published = SHORT_NAMES.get(original.lower(), original) in names and not run.random_weights
    return is_published and run.backbone in BEAR_BFLOAT16


def _parse(name: str) -> _Source:
    path = Path(name).expanduser()
    if is_run(path):
        run = read_run(path)
        return _Source(safe_name(run.name), run.backbone, file=run.weights, run=run)
    if (path / "config.json").is_file():
        extras.require("transformers")
        return _Source(safe_name(path.resolve().name), str(path.resolve()), is_transformers=True)
    given, _, checkpoint = name.removeprefix("timm/").partition("=")
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", given) and not Path(given).parent.is_dir():
        if checkpoint:
            raise TwodotError(
                f"{name}: NAME=FILE works only with a timm architecture. For a transformers model, "
                "give the folder that its save_pretrained wrote."
            )
        extras.require("transformers")
        return _Source(safe_name(given), given, is_transformers=True)

    from .timm_models import require_known

    architecture = SHORT_NAMES.get(given.lower(), given)
    try:
        require_known(architecture, list(SHORT_NAMES))
    except TwodotError as error:
        if not path.exists():
            raise
        raise TwodotError(
            f"{name} is not a fine-tuning run. For a checkpoint, name its architecture too, as in "
            "dinov3=weights.safetensors. For a function, name it too, as in mine.py:rt."
        ) from error
    if not checkpoint:
        return _Source(safe_name(given), architecture)
    file, key = _file_and_key(checkpoint)
    return _Source(safe_name(f"{given}-{file.stem}-{key}"), architecture, file=file, key=key)


def _file_and_key(checkpoint: str) -> tuple[Path, str]:
    for file, key in [(checkpoint, ""), checkpoint.rpartition("#")[::2]]:
        if Path(file).expanduser().is_file():
            return Path(file).expanduser(), key
    raise TwodotError(f"The checkpoint {checkpoint} is not a file. Check the path.")
