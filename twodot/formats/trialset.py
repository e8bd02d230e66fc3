"""The trial set: images, masks, and where the dots lie."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from ..conditions import DISTANCE_SPELLINGS, RELATION_SPELLINGS
from ..console import warn
from ..errors import TwodotError, name_some
from ..files import read_json
from ..images import image_file, load_rgb
from ..tables import read_table
from .manifest import Manifest, read_manifest
from .published import read_published_trials

KIND = "trial set"
TRIALS = "trials.csv"
MASKS = "masks.json"  # a COCO file whose segmentations are compressed RLE
IMAGES = "images"

TEXT_COLUMNS = ("trial", "image", "file", "phase", "relation", "distance")
PIXEL_COLUMNS = ("width_px", "height_px", "center_x", "center_y", "probe_x", "probe_y")
ANNOTATION_COLUMNS = ("center_annotation", "probe_annotation")  # ids as text; "" if unknown

# What may make a trial slow. A set has these where it has masks.
TEXT_COVARIATES = ("center_category", "probe_category")
NUMERIC_COVARIATES = (
    "center_area_px",
    "probe_area_px",
    "same_category",  # 1 if the image's two objects share a category
    "center_edge_px",
    "probe_edge_px",
    "path_length_px",  # this and the next: within the object, so same-object trials only
    "path_width_px",
)


@dataclass(frozen=True)
class TrialSet:
    """A row a trial. `phase` is practice or main; a training set's trials are all main."""

    source: Path
    manifest: Manifest
    trials: pd.DataFrame
    image_folder: Path | None
    mask_file: Path | None

    def phase(self, phase: str) -> pd.DataFrame:
        return self.trials[self.trials["phase"] == phase]

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any trial's image, phase or dots; not with row order or file format."""
        columns = [*TEXT_COLUMNS, *PIXEL_COLUMNS]
        table = self.trials[columns].sort_values("trial").to_csv(index=False, lineterminator="\n")
        return hashlib.sha256(table.encode()).hexdigest()

    @cached_property
    def _images(self) -> pd.DataFrame:
        return self.trials.drop_duplicates("image").set_index("image")

    def image_path(self, image: str) -> Path:
        if self.image_folder is None:
            raise TwodotError(f"{self.source} holds no images. Give their folder with --images.")
        return image_file(self.image_folder, str(self._images.at[image, "file"]))

    def load_image(self, image: str) -> Image.Image:
        picture = load_rgb(path := self.image_path(image))
        width, height = (self._images.at[image, side] for side in ("width_px", "height_px"))
        if picture.size != (width, height):
            raise TwodotError(
                f"{path} is {picture.width}×{picture.height} px, but its dots were placed on "
                f"{width}×{height} px. Use the original image."
            )
        return picture

    @cached_property
    def _segmentations(self) -> dict[str, Any]:
        if self.mask_file is None:
            return {}
        return {str(a["id"]): a["segmentation"] for a in read_json(self.mask_file)["annotations"]}

    def mask(self, annotation: str) -> NDArray[np.bool_] | None:
        """An object's pixels, as (height, width), or None if the set doesn't know them."""
        if annotation not in self._segmentations:
            return None
        from pycocotools import mask as rle

        return np.asarray(rle.decode(self._segmentations[annotation]), dtype=bool)

    def with_images_present(self, *, skip_missing: bool = False) -> "TrialSet":
        """Stop at a missing image, or go on without its trials."""
        paths = {image: self.image_path(image) for image in self._images.index}
        missing = {image: path.name for image, path in paths.items() if not path.is_file()}
        if not missing:
            return self
        problem = (
            f"{len(missing)} of {len(paths)} images are not in {self.image_folder}: "
            f"{name_some(missing.values())}."
        )
        if len(missing) == len(paths):
            raise TwodotError(f"{problem} Check the folder.")
        if not skip_missing:
            raise TwodotError(f"{problem} Add them, or go on without them with --skip-missing.")
        warn(f"{problem} Going on without them.")
        kept = self.trials[~self.trials["image"].isin(missing)]
        return replace(self, trials=kept.reset_index(drop=True))


def open_trial_set(
    source: Path, *, images: Path | None = None, annotations: Path | None = None
) -> TrialSet:
    """Open a trial set's folder, or the authors' trial table. No image is touched."""
    if source.is_file():
        trials, manifest = read_published_trials(source, annotations)
        return TrialSet(source, manifest, trials, images, annotations)
    manifest = read_manifest(source, KIND)
    masks = source / MASKS
    # A training set names the folder of its images instead of copying them.
    folder = images or source / manifest.details.get("image_folder", IMAGES)
    return TrialSet(
        source, manifest, _read_trials(source / TRIALS), folder, masks if masks.exists() else None
    )


def _read_trials(path: Path) -> pd.DataFrame:
    required = (*TEXT_COLUMNS, *PIXEL_COLUMNS, *ANNOTATION_COLUMNS)
    table = read_table(path, required)
    table.require(*required)
    trials = table.cells.copy()
    for column in ("trial", "image", "file"):
        trials[column] = table.text(column)
    trials["phase"] = table.choices("phase", {"practice": "practice", "main": "main"})
    trials["relation"] = table.choices("relation", RELATION_SPELLINGS)
    trials["distance"] = table.choices("distance", DISTANCE_SPELLINGS)
    for column in PIXEL_COLUMNS:
        pixels = table.numbers(column)
        limit = {"x": trials["width_px"], "y": trials["height_px"]}.get(column.split("_")[1], 2**31)
        if (bad := ~((pixels % 1 == 0) & (pixels >= 0) & (pixels < limit))).any():
            table.fail(bad.idxmax(), column, "expected a whole pixel within the image.")
        trials[column] = pixels.astype(int)
    for column in NUMERIC_COVARIATES:
        if column in table:
            trials[column] = table.numbers(column)
    if (twice := trials["trial"].duplicated()).any():
        table.fail(twice.idxmax(), "trial", "this trial is listed twice. Remove one row.")
    return trials.reset_index(drop=True)
