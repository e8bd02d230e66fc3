"""What `model` measures, and how."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ..errors import TwodotError
from .base import Settings

Preset = Literal["standard", "paper"]
FoldUnit = Literal["images", "trials"]

_PAPERS_GROUPING = {
    "learning_rate": 5e-4,
    "epochs": 30,
    "drop_at_epoch": 15,
    "batch_size": 32,
    "both_orders": False,
}


class ReadoutSettings(Settings):
    recipe: Literal["fast", "paper"] = "fast"
    """How the network is trained: `paper` by Adam on small batches, `fast` on all trials at once.
    `--preset paper` makes `paper` the default."""
    target: Literal["speed_removed", "mean_rt"] = "speed_removed"
    """What is predicted: a trial's RT with each participant's speed removed (the mean z-score of
    log RT, put back into ms), or its plain mean. `--preset paper` makes `mean_rt` the default."""
    folds: tuple[FoldUnit, ...] = Field(("images", "trials"), min_length=1)
    """What the folds hold out. Folds over trials are the paper's, and let a readout learn an
    image's RT from its other trials; their columns end in `_trial_folds`."""
    n_folds: int = Field(10, ge=2, le=1000)
    """Folds of the cross-validation."""
    n_seeds: int = Field(10, ge=1, le=1000)
    """Networks trained in each fold, whose predictions are averaged."""
    stopping_share: float = Field(0.1, gt=0, le=0.5)
    """The share of each fold's training data that is held out for early stopping."""
    epochs: int = Field(80, ge=1)
    """The most passes over the training trials."""
    patience: int = Field(10, ge=1)
    """Stop training after this many epochs without a lower validation loss."""
    learning_rate: float = Field(1e-5, gt=0)
    """Adam's learning rate in the `paper` recipe."""
    drop_at_epoch: int = Field(40, ge=1)
    """Epochs after which the `paper` recipe's rate drops tenfold."""
    batch_size: int = Field(8, ge=1)
    """Trials per step in the `paper` recipe."""


class GroupingSettings(Settings):
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's learning rate. `--preset paper` makes 0.0005 the default."""
    epochs: int = Field(20, ge=1)
    """Passes over the training set. `--preset paper` makes 30 the default."""
    drop_at_epoch: int = Field(10, ge=1)
    """Epochs after which the rate drops tenfold. `--preset paper` makes 15 the default."""
    batch_size: int | None = Field(None, ge=1)
    """Trials per step. Unset, it grows with the set from 32 to 256. `--preset paper` makes 32
    the default."""
    both_orders: bool = True
    """Swap the two dots in half of each batch, since their order doesn't change the answer.
    `--preset paper` makes false the default."""
    n_seeds: int = Field(3, ge=2, le=100)
    """Networks, whose accuracies are averaged. The interval includes how much they differ."""
    max_images: int | None = Field(None, ge=1)
    """Use only this many images, from the start of the training set. Unset, all are used."""


class ObjectSettings(Settings):
    n_thresholds: int = Field(101, ge=2, le=1001)
    """Evenly spaced thresholds from 0 to 1 that make the ROC curve."""
    min_coverage: float = Field(0.5, ge=0, lt=1)
    """A patch belongs to the object if the mask covers more than this share of it."""
    head_features: Literal["heads", "keys", "queries", "values"] = "heads"
    """What stands for a head: `heads` is its slice of the attention output, before the
    projection."""


class SpreadSettings(Settings):
    features: Literal["keys", "queries", "values", "tokens"] = "keys"
    """The last layer's features through which attention spreads. A network without attention
    uses its tokens."""
    similarity: Literal["cosine", "dot"] = "cosine"
    """The affinity of two patches. The 2023 paper used `dot`."""
    scaling: Literal["map", "gram"] = "map"
    """Scale each patch's affinity map to 0–1, or the whole Gram matrix at once, as the authors'
    code does."""
    first_threshold: float = Field(0.8, gt=0, le=1)
    """The affinity that a patch must exceed at the first step."""
    threshold_step: float = Field(0.02, ge=0, le=1)
    """How much the threshold falls after each step."""
    n_steps: int = Field(20, ge=1, le=1000)
    """Steps before giving up. A probe that is never reached gets one more."""


class GrowthConeSettings(Settings):
    min_radius_deg: float = Field(0.25, gt=0)
    """The smallest cone: it sets attention's speed in the narrowest places, and across gaps."""
    max_radius_deg: float = Field(3.0, gt=0)
    """The largest cone: attention gets no faster in wider places."""

    @model_validator(mode="after")
    def _radii_in_order(self) -> Self:
        if self.min_radius_deg > self.max_radius_deg:
            raise ValueError("min_radius_deg is above max_radius_deg")
        return self


class ModelingSettings(Settings):
    seed: int = Field(0, ge=0, lt=2**32)
    """Decides the folds, the readouts' first weights and the bootstrap."""
    device: str = "auto"
    """`auto`, `cpu`, `mps`, `cuda` or `cuda:N`."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` takes bfloat16 where the hardware computes in it, for the few networks whose results
    are known not to change with it; otherwise float32. `--preset paper` makes `float32` the
    default."""
    batch_size: int | None = Field(None, ge=1)
    """Images of one shape in a forward pass. Unset, it is 1 on a CPU and up to 8 on a GPU."""
    cache: bool = True
    """Keep each image's results, so that a rerun or a resumed run skips its forward pass."""
    example_image: str | None = None
    """The id of the image in the report's pictures. Unset, it is the set's first."""
    readout: ReadoutSettings = ReadoutSettings()
    """The RT readout and its linear control."""
    grouping: GroupingSettings = GroupingSettings()
    """The grouping readout, trained on `--train`."""
    objects: ObjectSettings = ObjectSettings()
    """Object-centricity."""
    spread: SpreadSettings = SpreadSettings()
    """Attention spread."""
    growth_cone: GrowthConeSettings = GrowthConeSettings()
    """The `growth-cone` baseline."""

    def under(self, preset: Preset) -> "ModelingSettings":
        """These settings, with the preset's values wherever none was chosen."""
        if preset == "standard":
            return self
        if preset != "paper":
            raise TwodotError(f"There is no preset '{preset}'. Choose standard or paper.")
        chosen = self.model_dump(exclude_unset=True)
        readout = {"recipe": "paper", "target": "mean_rt", **chosen.get("readout", {})}
        grouping = _PAPERS_GROUPING | chosen.get("grouping", {})
        sections = {"readout": readout, "grouping": grouping}
        return self.model_validate({"precision": "float32", **chosen, **sections})
