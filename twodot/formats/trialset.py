"""The trial set: images, masks, and where the dots lie."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from ..conditions import DISTANCE_SPELLINGS, RELATION_SPELLINGS
from ..console import warn
from ..errors import TwodotError, name_some
from ..files import read_json, sha256, write_json
from ..images import image_file, load_rgb
from ..tables import read_table
from .manifest import Manifest, read_manifest
from .published import read_published_trials

if TYPE_CHECKING:
    from .coco import Coco
    from .masks import Rle

KIND = "trial set"
TRIALS = "trials.csv"
MASKS = "masks.json"  # a COCO file whose segmentations are compressed RLE
IMAGES = "images"
CREDITS = "images.csv"  # each image's licence and source
FROZEN = "frozen.json"  # written once a participant has seen the set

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
# A clearance is the distance to the object's edge or to another mask, whichever is nearer.
_OTHER_NUMBERS = ("distance_px", "center_clearance_px", "probe_clearance_px")
_FORMATTED_ID = "(?:\\d+|[1-9]\\d{0,2}(?:[,.' \u00a0\u202f]\\d{3})+)(?:[.,]00?)?"


@dataclass(frozen=True)
class TrialSet:
    """A row a trial. `phase` is practice or main; a training set's trials are all main."""

    source: Path
    manifest: Manifest
    trials: pd.DataFrame
    image_folder: Path | None
    mask_file: Path | None
    coco: "Coco | None" = field(default=None, repr=False)  # the masks of the authors' table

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
        folder = self.source / IMAGES if image in self._converted else self.image_folder
        return image_file(folder, str(self._images.at[image, "file"]))

    @cached_property
    def _converted(self) -> frozenset[str]:
        """A training set holds only the images that had to be shrunk or turned."""
        return frozenset(self.manifest.details.get("converted_images", ()))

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
    def segmentations(self) -> dict[str, "Rle"]:
        """Masks as compressed RLE, by annotation id."""
        used = set(self.trials[list(ANNOTATION_COLUMNS)].to_numpy().ravel())
        if self.coco:
            from .masks import object_rle

            images = [self.coco.images[name] for name in self._images.index]
            return {o.id: object_rle(i, o) for i in images for o in i.objects if o.id in used}
        if self.mask_file is None:
            return {}
        found = {str(a["id"]): a["segmentation"] for a in read_json(self.mask_file)["annotations"]}
        if lacking := sorted(used - found.keys() - {""}):
            raise TwodotError(
                f"{self.mask_file} lacks the annotation(s) {name_some(lacking)} of {TRIALS}. "
                "A spreadsheet may have rounded the ids: restore that file."
            )
        return found

    def mask(self, annotation: str) -> NDArray[np.bool_] | None:
        """An object's pixels, as (height, width), or None if the set doesn't know them."""
        if annotation not in self.segmentations:
            return None
        from .masks import decode

        return decode(self.segmentations[annotation])

    def shared_images(self, other: "TrialSet") -> list[str]:
        """This set's images that the other holds too."""
        files, hashes = self.image_files(), self._source_hashes
        return [i for i, path in files.items() if other.holds_image(i, path, hashes.get(i))]

    def holds_image(self, image: str, file: Path, digest: str | None) -> bool:
        """Whether the set has a picture with this SHA-256, or under this id and file name."""
        if digest in self._known_hashes:
            return True
        if image not in self._images.index:
            return False
        # A copy may have a safer name and another format, and LVIS prefixes COCO's names.
        stems = (Path(str(self._images.at[image, "file"])).stem, file.stem)
        short, long = sorted((re.sub(r"[\W_]", "", stem).casefold() for stem in stems), key=len)
        return short in long

    @cached_property
    def _source_hashes(self) -> dict[str, str]:
        """Of each image's original file, as far as it is known."""
        hashes: dict[str, str] = {}
        if (self.source / CREDITS).is_file():
            credits = read_table(self.source / CREDITS, ("image", "source_sha256"))
            if "image" in credits and "source_sha256" in credits:
                hashes = dict(
                    zip(credits.cells["image"], credits.cells["source_sha256"], strict=True)
                )
        return {
            image: hashes.get(image) or sha256(path)
            for image, path in self.image_files().items()
            if hashes.get(image) or (self.image_folder and path.is_file())
        }

    @cached_property
    def _known_hashes(self) -> frozenset[str]:
        return frozenset(self._source_hashes.values())

    def image_files(self) -> dict[str, Path]:
        """Each image's file, by id; only its name if the images' folder is unknown."""
        if self.image_folder is None:
            return {str(image): Path(name) for image, name in self._images["file"].items()}
        return {image: self.image_path(image) for image in self._images.index}

    @property
    def is_frozen(self) -> bool:
        return self.source.is_dir() and (self.source / FROZEN).exists()

    def freeze(self) -> None:
        """Call before a participant sees the set. From then on, a changed set is refused.

        `open_trial_set` checks the trials, and each later call of this checks the images.
        """
        if not self.source.is_dir():  # the authors' table, which twodot never writes
            return
        whole = open_trial_set(self.source)  # with any trials that were skipped
        in_use = whole.trials[whole.trials["trial"].isin(self.trials["trial"])]
        if replace(whole, trials=in_use).fingerprint != self.fingerprint:
            raise TwodotError(
                f"{self.source} has just been changed. End its review, and run again."
            )
        hashes = {image: sha256(path) for image, path in self.image_files().items()}
        record = read_json(self.source / FROZEN) if self.is_frozen else {}
        seen = record.get("images", {})
        if changed := [
            image for image in hashes if seen.get(image, hashes[image]) != hashes[image]
        ]:
            raise TwodotError(
                f"{self.source}: participants have seen this set, and since then "
                f"{name_some(self.image_path(image).name for image in changed)} changed. "
                "Restore the image(s)."
            )
        if hashes.keys() - seen.keys():
            record = {"fingerprint": whole.fingerprint, "images": seen | hashes}
            try:
                write_json(self.source / FROZEN, record)
            except OSError as error:
                warn(f"{self.source} can't be marked as seen ({error.strerror}). Don't change it.")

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
        trials, manifest, coco = read_published_trials(source, annotations)
        return TrialSet(source, manifest, trials, images, annotations, coco)
    manifest = read_manifest(source, KIND)
    masks = source / MASKS
    # A training set names the folder of its images instead of copying them.
    folder = images or source / manifest.details.get("image_folder", IMAGES)
    opened = TrialSet(
        source, manifest, read_trials(source / TRIALS), folder, masks if masks.exists() else None
    )
    if opened.is_frozen and read_json(source / FROZEN).get("fingerprint") != opened.fingerprint:
        raise TwodotError(
            f"{source / TRIALS} has changed since participants saw this set. Restore it. To make "
            f"a new set from this one, copy the folder and delete the copy's {FROZEN}."
        )
    return opened


def read_trials(path: Path) -> pd.DataFrame:
    required = (*TEXT_COLUMNS, *PIXEL_COLUMNS, *ANNOTATION_COLUMNS)
    table = read_table(path, required)
    table.require(*required)
    trials = table.cells.copy()
    for column in ("trial", "image", "file"):
        trials[column] = table.text(column)
    for column in ("image", *ANNOTATION_COLUMNS):  # a spreadsheet formats these as numbers
        bare = trials[column].str.replace(r"[.,]00?$|\D", "", regex=True)
        trials[column] = bare.where(trials[column].str.fullmatch(_FORMATTED_ID), trials[column])
    trials["phase"] = table.choices("phase", {"practice": "practice", "main": "main"})
    trials["relation"] = table.choices("relation", RELATION_SPELLINGS)
    trials["distance"] = table.choices("distance", DISTANCE_SPELLINGS)
    for column in PIXEL_COLUMNS:
        pixels = table.numbers(column)
        limit = {"x": trials["width_px"], "y": trials["height_px"]}.get(column.split("_")[1], 2**31)
        if (bad := ~((pixels % 1 == 0) & (pixels >= 0) & (pixels < limit))).any():
            table.fail(bad.idxmax(), column, "expected a whole pixel within the image.")
        trials[column] = pixels.astype(int)
    for column in (*NUMERIC_COVARIATES, *_OTHER_NUMBERS):
        if column in table:
            trials[column] = table.numbers(column)
    if (twice := trials["trial"].duplicated()).any():
        table.fail(twice.idxmax(), "trial", "this trial is listed twice. Remove one row.")
    return trials.reset_index(drop=True)
