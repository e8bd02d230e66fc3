"""A trial set as the other parts use it."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from ...console import warn
from ...design import Design
from ...errors import TwodotError, name_some
from ...files import read_json, sha256, write_json
from ...images import image_file, load_rgb
from ..manifest import Manifest, read_manifest
from ..published import read_published_trials
from .names import (
    ANNOTATION_COLUMNS,
    CREDITS,
    FROZEN,
    IMAGES,
    KIND,
    MASKS,
    PIXEL_COLUMNS,
    TEXT_COLUMNS,
    TRIALS,
)
from .originals import Original, originals_of, same_photograph
from .picture_checks import require_as_seen, require_fitting_pictures
from .subsets import write_subset
from .tables import read_image_levels, read_trials
from .trial_checks import require_distances, require_sound_trials

if TYPE_CHECKING:
    from ..coco import Coco
    from ..masks import Rle


@dataclass(frozen=True)
class TrialSet:
    """Trials, with their pictures and masks.

    `trials` has a row a trial. Its `image` is the photograph, and its `file` the picture as shown:
    a photograph has one picture for each version in the design. The row's dots and annotations
    are those of its picture. `phase` is practice or main; a training set's trials are all main.

    Examples
    --------
    >>> made = open_trial_set(Path("sets/mine"))  # doctest: +SKIP
    >>> trial = made.trials.iloc[0]  # doctest: +SKIP
    >>> made.load_image(trial["file"]), made.mask(trial["center_annotation"])  # doctest: +SKIP
    """

    source: Path
    manifest: Manifest
    trials: pd.DataFrame
    image_folder: Path | None
    mask_file: Path | None
    coco: "Coco | None" = field(default=None, repr=False)  # the masks of the authors' table
    image_factors: tuple[str, ...] = ()  # the columns that `for_design` took from images.csv

    def __repr__(self) -> str:
        images = self.trials["image"].nunique()
        return f"<TrialSet {self.source}: {images:,} images, {len(self.trials):,} trials>"

    @property
    def design(self) -> Design:
        """The set's distances, and the factors that set its pictures."""
        return self.manifest.design

    def for_design(self, design: Design | None) -> "TrialSet":
        """The set with a column for each factor that varies by image, from its images.csv.

        A design whose distances or pictures are not the set's is refused.
        """
        design = (design or Design()).on_set(self.design, self.source)
        images, seen = self.trials["image"], self.seen.get("levels", {})
        columns = {}
        for factor in design.varying("image"):
            columns[factor] = read_image_levels(self.source / CREDITS, images, design, factor)
            before = images.map(seen.get(factor, {}))
            if len(changed := images[before.notna() & (before != columns[factor])].unique()):
                raise TwodotError(
                    f"{self.source / CREDITS}: the {factor} of {name_some(changed)} has changed "
                    "since participants saw this set. Restore it."
                )
        return replace(self, trials=self.trials.assign(**columns), image_factors=tuple(columns))

    def phase(self, phase: str) -> pd.DataFrame:
        """The "practice" or the "main" trials."""
        return self.trials[self.trials["phase"] == phase]

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any trial's picture, levels, phase or dots; not with row order or format."""
        columns = [*TEXT_COLUMNS, *self.design.picture_factors, *PIXEL_COLUMNS]
        table = self.trials[columns].sort_values("trial").to_csv(index=False, lineterminator="\n")
        return hashlib.sha256(table.encode()).hexdigest()

    # Pictures

    @cached_property
    def pictures(self) -> pd.DataFrame:
        """Each picture's `image`, `width_px` and `height_px`, indexed by `file`."""
        pictures = self.trials.drop_duplicates("file").set_index("file")
        return pictures[["image", "width_px", "height_px"]]

    @cached_property
    def _files_by_image(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for image, file in self.trials[["image", "file"]].drop_duplicates().to_numpy():
            files.setdefault(image, []).append(file)
        return files

    def _file(self, picture: str) -> str:
        if picture in self.pictures.index:
            return picture
        files = self._files_by_image.get(picture, [])
        if len(files) != 1:
            raise TwodotError(
                f"{self.source} has {len(files)} pictures of {picture!r}. Give a trial's `file`."
            )
        return files[0]

    def image_path(self, picture: str) -> Path:
        """Where a picture lies. Give its `file`, or the id of an image that has only one."""
        if self.image_folder is None:
            raise TwodotError(f"{self.source} holds no images. Give their folder with --images.")
        file = self._file(picture)
        folder = self.source / IMAGES if file in self._converted else self.image_folder
        return image_file(folder, file)

    @cached_property
    def _converted(self) -> frozenset[str]:
        """A training set holds only the pictures of images that had to be changed."""
        images = self.manifest.details.get("converted_images", ())
        return frozenset(file for image in images for file in self._files_by_image.get(image, ()))

    def load_image(self, picture: str) -> Image.Image:
        """A picture in RGB, without dots. Give its `file`, or the id of an image that has one."""
        loaded = load_rgb(path := self.image_path(picture))
        file = self._file(picture)
        width, height = (self.pictures.at[file, side] for side in ("width_px", "height_px"))
        if loaded.size != (width, height):
            raise TwodotError(
                f"{path} is {loaded.width}×{loaded.height} px, but its dots were placed on "
                f"{width}×{height} px. Use the original image."
            )
        return loaded

    def image_files(self) -> dict[str, Path]:
        """Each picture's path, by `file`; only its name if the images' folder is unknown."""
        locate = Path if self.image_folder is None else self.image_path
        return {file: locate(file) for file in self.pictures.index}

    def with_images_present(self, *, skip_missing: bool = False) -> "TrialSet":
        """Stop at a missing picture, or go on without its photograph's trials."""
        files = list(self.pictures.index)
        if not (missing := [file for file in files if not self.image_path(file).is_file()]):
            return self
        problem = (
            f"{len(missing)} of {len(files)} images are not in {self.image_folder}: "
            f"{name_some(missing)}."
        )
        incomplete = self.trials.loc[self.trials["file"].isin(missing), "image"]
        kept = self.trials[~self.trials["image"].isin(incomplete)]
        if kept.empty:
            raise TwodotError(f"{problem} Check the folder.")
        if not skip_missing:
            raise TwodotError(f"{problem} Add them, or go on without them with --skip-missing.")
        warn(f"{problem} Going on without them.")
        return replace(self, trials=kept.reset_index(drop=True))

    # Masks

    @property
    def has_masks(self) -> bool:
        return self.mask_file is not None

    @cached_property
    def segmentations(self) -> dict[str, "Rle"]:
        """Masks as compressed RLE, by annotation id."""
        used = set(self.trials[list(ANNOTATION_COLUMNS)].to_numpy().ravel())
        if self.coco:
            from ..masks import object_rle

            images = [self.coco.images[name] for name in self._files_by_image]
            return {o.id: object_rle(i, o) for i in images for o in i.objects if o.id in used}
        if self.mask_file is None:
            return {}
        found = {str(a["id"]): a["segmentation"] for a in self._stored_masks["annotations"]}
        if lacking := sorted(used - found.keys() - {""}):
            raise TwodotError(
                f"{self.mask_file} lacks the annotation(s) {name_some(lacking)} of {TRIALS}. "
                "A spreadsheet may have rounded the ids: restore that file."
            )
        return found

    @cached_property
    def _stored_masks(self) -> dict[str, Any]:
        return dict(read_json(self.mask_file)) if self.mask_file else {}

    @property
    def mask_pictures(self) -> dict[str, str]:
        """The `file` that each annotation belongs to, where masks.json says so and it is in use."""
        files = {entry["id"]: entry["file_name"] for entry in self._stored_masks.get("images", [])}
        return {
            str(entry["id"]): files[entry["image_id"]]
            for entry in self._stored_masks.get("annotations", [])
            if files.get(entry["image_id"]) in self.pictures.index
        }

    def mask(self, annotation: str) -> NDArray[np.bool_] | None:
        """An object's pixels, as (height, width), or None if the set doesn't know them."""
        if annotation not in self.segmentations:
            return None
        from ..masks import decode

        return decode(self.segmentations[annotation])

    # Other sets

    def shared_images(self, other: "TrialSet") -> list[str]:
        """This set's images that the other holds too."""
        return [image for image, found in self._originals.items() if other._holds(image, found)]

    def holds_image(self, image: str, file: Path, digest: str | None) -> bool:
        """Whether the set has the photograph with this SHA-256, or a copy under this id."""
        return self._holds(image, Original(file.stem, digest, file))

    def _holds(self, image: str, photograph: Original) -> bool:
        if photograph.sha256 in self._known_hashes:
            return True
        return image in self._originals and same_photograph(self._originals[image], photograph)

    @cached_property
    def _originals(self) -> dict[str, Original]:
        return originals_of(self)

    @property
    def original_hashes(self) -> dict[str, str]:
        """The SHA-256 of each photograph's original file, by image, as far as it is known."""
        return {image: found.sha256 for image, found in self._originals.items() if found.sha256}

    @cached_property
    def _known_hashes(self) -> frozenset[str]:
        return frozenset(self.original_hashes.values())

    def write_subset(self, trials: pd.DataFrame, folder: Path) -> None:
        """Write some of the trials into `folder`, with their pictures, masks and cr

        The caller writes the manifest, with this set's `design`.
        """
        write_subset(self, trials, folder)

    # Once participants have seen it

    @property
    def is_frozen(self) -> bool:
        return self.source.is_dir() and (self.source / FROZEN).exists()

    @property
    def seen(self) -> dict[str, Any]:
        """What participants have seen: the fingerprint, pictures' hashes and images' levels."""
        return dict(read_json(self.source / FROZEN)) if self.is_frozen else {}

    def seen_key(self, file: str) -> str:
        """A picture's key in `seen`: its image's id, unless that has several pictures."""
        return file if self.design.picture_factors else str(self.pictures.at[file, "image"])

    def freeze(self) -> None:
        """Call before a participant sees the set. From then on, a changed set is refused."""
        if not self.source.is_dir():  # the authors' table, which twodot never writes
            return
        whole = open_trial_set(self.source, check=False)  # with any trials that were skipped
        in_use = whole.trials[whole.trials["trial"].isin(self.trials["trial"])]
        if replace(whole, trials=in_use).fingerprint != self.fingerprint:
            raise TwodotError(
                f"{self.source} has just been changed. End its review, and run again."
            )
        hashes = {file: sha256(path) for file, path in self.image_files().items()}
        require_as_seen(self, hashes)
        before = self.seen
        images = before.get("images", {}) | {self.seen_key(f): h for f, h in hashes.items()}
        record: dict[str, Any] = before | {"fingerprint": whole.fingerprint, "images": images}
        for factor in self.image_factors:
            levels = record.get("levels", {})
            shown = dict(zip(self.trials["image"], self.trials[factor], strict=True))
            record["levels"] = levels | {factor: shown | levels.get(factor, {})}
        if record != before:
            try:
                write_json(self.source / FROZEN, record)
            except OSError as error:
                warn(
                    f"{self.source} can't be marked as seen by participants ({error.strerror}), so "
                    "twodot can't protect it from changes. Don't change it."
                )


def open_trial_set(
    source: Path | str,
    *,
    images: Path | None = None,
    annotations: Path | None = None,
    check: bool = True,
) -> TrialSet:
    """Open a trial set's folder, or the authors' trial table.

    Parameters
    ----------
    source
        A folder from `place`, `fetch` or `select`, or the authors' .xls table.
    images
        The pictures' folder, if it is not the one that the set names.
    annotations
        For the authors' table: a COCO file with its images' masks.
    check
        Refuse a set that was cut short, or edited so that its dots, pictures, masks and distances
        no longer agree. Missing pictures are left to `TrialSet.with_images_present`.

    Returns
    -------
    TrialSet

    Examples
    --------
    >>> open_trial_set("sets/mine").phase("main")  # doctest: +SKIP
    """
    source = Path(source)
    if source.is_file():
        trials, manifest, coco = read_published_trials(source, annotations)
        opened = TrialSet(source, manifest, trials, images, annotations, coco)
        if check:
            require_distances(opened)
        return opened
    manifest = read_manifest(source, KIND)
    manifest.design = manifest.design.for_set()  # the published set of format 1 gives no lengths
    masks = source / MASKS
    # A training set names the folder of its images instead of copying them.
    folder = images or source / manifest.details.get("image_folder", IMAGES)
    trials = read_trials(source / TRIALS, manifest.design)
    opened = TrialSet(source, manifest, trials, folder, masks if masks.exists() else None)
    if opened.is_frozen and opened.seen.get("fingerprint") != opened.fingerprint:
        raise TwodotError(
            f"{source / TRIALS} has changed since participants saw this set. Restore it. To make "
            f"a new set from this one, copy the folder and delete the copy's {FROZEN}."
        )
    if check:
        require_sound_trials(opened)
        if not manifest.details.get("training"):  # its thousands of photographs lie elsewhere
            require_fitting_pictures(opened)
    return opened
