"""Photographs without masks: with a table of dots, or bare, for dots to be placed in review."""

import re
import unicodedata
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from twodot.console import warn
from twodot.design import Design
from twodot.errors import TwodotError, name_some
from twodot.files import sha256
from twodot.formats.coco import CocoImage, id_order
from twodot.geometry import DOT_COLUMNS
from twodot.tables import Table, read_table

from ..pictures.photos import Photo, PhotoProblem, PictureFolder, inspect
from ..placement.dots import Dot, DotPair
from ..placement.rules import Loss, Rule
from ..placement.search import image_random
from ..sets.phases import first_phases
from ..sets.writing import SetImage
from .found import FoundImages, SetRequest

COLUMNS = ("image", "relation", *DOT_COLUMNS)
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".ods")


def bare_images(request: SetRequest) -> FoundImages:
    """Every picture of the folder, with no dots."""
    folder = request.folder
    if not (paths := PictureFolder(folder).files):
        raise TwodotError(f"{folder} holds no photographs, and is not a trial set. Check the path.")
    ids = _ids(paths, folder)
    names = {ids[path]: path.relative_to(folder).as_posix() for path in paths}
    photos, lost = _inspect({ids[path]: path for path in paths}, request, with_dots=False)
    return _found(photos, lost, names, {name: [] for name in photos}, request)


def tabled_images(path: Path, request: SetRequest) -> FoundImages:
    """The photographs and dots that a table names. Each row's distance gives its level."""
    design = request.design
    table = read_table(path, COLUMNS)
    table.require(*COLUMNS)
    if table.cells.empty:
        raise TwodotError(f"{path} has no rows under its header. Give a row for each trial.")
    rows = pd.DataFrame({"relation": table.choices("relation", design.spellings("relation"))})
    for column in DOT_COLUMNS:
        rows[column] = table.numbers(column)
        if (empty := rows[column].isna()).any():
            table.fail(empty.idxmax(), column, "the cell is empty. Give the dot's pixel.")
    rows["image"], paths, names = _locate(table, request)
    photos, lost = _inspect(paths, request, with_dots=True)
    lost |= {name: Loss(Rule.MISSING) for name in names if name not in paths}
    rows = _on_shown_pictures(table, rows[rows["image"].isin(photos)], photos)
    rows["distance"] = _distance_levels(table, rows, photos, request)
    lost |= _incomplete(table, rows, request)
    _warn_of_unmatched(table, rows, request)
    pairs = {str(name): _pairs(own, design) for name, own in rows.groupby("image")}
    cells = table.cells.assign(image=rows["image"])
    if "phase" in table:
        cells["phase"] = table.choices(
            "phase", {"practice": "practice", "main": "main", "": "main"}
        )
    return _found(photos, lost, names, pairs, request, cells)


def _found(
    photos: dict[str, Photo],
    lost: dict[str, Loss],
    names: dict[str, str],
    pairs: dict[str, list[DotPair]],
    request: SetRequest,
    cells: pd.DataFrame | None = None,
) -> FoundImages:
    """`cells` may give each image's phase, and its levels of factors that vary by image."""
    digests = {name: sha256(photo.path) for name, photo in photos.items() if name not in lost}
    lost |= {n: Loss(Rule.EXCLUDED) for n in digests if request.excludes(n, photos[n], digests[n])}
    lost |= request.without_versions({n: p for n, p in photos.items() if n not in lost})
    order = sorted(photos.keys() - lost.keys(), key=id_order)
    image_random(request.seed, "order").shuffle(order)
    phases = first_phases(order, request.settings, request.design)
    given = {}
    if request.training:
        phases = dict.fromkeys(order, "main")
    elif cells is not None and "phase" in cells:
        phases = _by_image(cells, "phase")
    if cells is not None:
        factors = [name for name in request.design.varying("image") if name in cells]
        given = {factor: _by_image(cells, factor) for factor in factors}
    kept = {}
    for name in order:
        source = CocoImage(name, names[name], *photos[name].full_size, "", "", "", "", [])
        levels = {factor: values.get(name, "") for factor, values in given.items()}
        kept[name] = SetImage(
            source, photos[name], digests[name], "", phases[name], [], pairs[name], levels=levels
        )
    return FoundImages(kept, lost, names)


def _by_image(cells: pd.DataFrame, column: str) -> dict[str, str]:
    filled = cells[cells[column] != ""]
    values = filled.groupby("image")[column]
    if len(mixed := [n for n, own in values if own.str.lower().nunique() > 1]):
        raise TwodotError(
            f"The rows of {name_some(mixed)} differ in '{column}'. Give all rows of an image the "
            "same value."
        )
    return {str(name): value for name, value in values.first().items()}


def _ids(paths: list[Path], folder: Path) -> dict[Path, str]:
    """A photograph's id is its name without the ending."""
    ids: dict[str, Path] = {}
    for path in paths:
        written = path.relative_to(folder).with_suffix("").as_posix()
        name = re.sub(r"[^\w\-]", "_", unicodedata.normalize("NFC", written))
        if (other := ids.setdefault(name, path)) != path:
            raise TwodotError(f"{path} and {other.name} would both be image {name}. Rename one.")
    return {path: name for name, path in ids.items()}


def _locate(table: Table, request: SetRequest) -> tuple[pd.Series, dict[str, Path], dict[str, str]]:
    """Each row's image id; and by id, the file if there is one, and its name in the table."""
    folder, written = PictureFolder(request.folder), table.text("image")
    # A set's own trials.csv has ids in `image`, and names in `file`.
    files = dict(zip(written, table.cells.get("file", written), strict=True))
    paths = {name: folder.find(name) or folder.find(file) for name, file in files.items()}
    if missing := [name for name, path in paths.items() if not path]:
        problem = f"{len(missing)} of {len(paths)} images are not in {folder.path}: "
        problem += f"{name_some(missing)}."
        if len(missing) == len(paths):
            raise TwodotError(f"{problem} Check the folder, and the column 'image'.")
        request.stop_or_warn(problem, "Add them")
    own = _ids(sorted({path for path in paths.values() if path}), folder.path)
    ids = {n: own[path] if path else PureWindowsPath(n).stem for n, path in paths.items()}
    found = {ids[name]: path for name, path in paths.items() if path}
    names = {image: name for name, image in ids.items()}
    names |= {image: path.relative_to(folder.path).as_posix() for image, path in found.items()}
    return written.map(ids), found, names


def _inspect(
    paths: dict[str, Path], request: SetRequest, *, with_dots: bool
) -> tuple[dict[str, Photo], dict[str, Loss]]:
    settings = request.settings
    if not with_dots and settings.exif_rotation == "auto":
        settings = settings.model_copy(update={"exif_rotation": "apply"})
    checked = {name: inspect(path, None, settings) for name, path in paths.items()}
    problems = {name: found for name, found in checked.items() if isinstance(found, PhotoProblem)}
    if unsure := [p.message for p in problems.values() if p.rule is Rule.ROTATION]:
        raise TwodotError(
            f"{name_some(unsure)} have an EXIF rotation, which some programs apply and others "
            'ignore. Under [placement], set exif_rotation = "apply" if the photographs were '
            'upright when you noted the dots\' positions, and "ignore" if they were not.'
        )
    if problems:
        messages = name_some(problem.message for problem in problems.values())
        request.stop_or_warn(f"In {request.folder}, {messages}.", "Replace them")
    photos = {name: found for name, found in checked.items() if isinstance(found, Photo)}
    return photos, {name: Loss(problem.rule) for name, problem in problems.items()}


def _on_shown_pictures(table: Table, rows: pd.DataFrame, photos: dict[str, Photo]) -> pd.DataFrame:
    """Whole pixels, on photographs that may have been shrunk."""
    rows = rows.copy()
    for column in DOT_COLUMNS:
        axis = "xy".index(column[-1])
        full = rows["image"].map({name: photo.full_size[axis] for name, photo in photos.items()})
        shown = rows["image"].map({name: photo.size[axis] for name, photo in photos.items()})
        if (outside := (rows[column] < 0) | (rows[column] >= full)).any():
            row = outside.idxmax()
            problem = f"{rows.at[row, column]:g} is outside the image, which ends at {full[row]}."
            table.fail(row, column, f"{problem} Give pixels from the top left.")
        rows[column] = np.minimum((rows[column] + 0.5) * shown / full, shown - 1).astype(int)
    return rows


def _lengths(rows: pd.DataFrame) -> pd.Series:
    right, down = rows["probe_x"] - rows["center_x"], rows["probe_y"] - rows["center_y"]
    return pd.Series(np.hypot(right, down), index=rows.index)


def _distance_levels(
    table: Table, rows: pd.DataFrame, photos: dict[str, Photo], request: SetRequest
) -> pd.Series:
    distances, tolerance = request.design.distances_px, request.settings.tolerance_px
    lengths = _lengths(rows)
    errors = pd.DataFrame({name: (lengths - px).abs() for name, px in distances.items()})
    if len(unfit := lengths[errors.min(axis=1) > tolerance]):
        listed = name_some((f"row {row} ({px:.0f} px)" for row, px in unfit.items()), 20)
        levels = name_some((f"{name} = {px:g}" for name, px in distances.items()), 12)
        fix = "Move those dots, or change design.distances_px or placement.tolerance_px."
        if any(photos[name].shrunk for name in rows.loc[unfit.index, "image"]):
            fix += (
                " Distances count after a large photograph is shrunk to placement.max_width_px "
                "and max_height_px, as these were."
            )
        raise TwodotError(
            f"{table.path}: the dots of {listed} fit no distance ({levels}; each ± {tolerance:g} "
            f"px). {fix}"
        )
    return errors.idxmin(axis=1)


def _incomplete(table: Table, rows: pd.DataFrame, request: SetRequest) -> dict[str, Loss]:
    """Counterbalancing needs each image once in each cell."""
    cell = ["image", "relation", "distance"]
    if (twice := rows.duplicated(cell)).any():
        image, relation, distance = rows.loc[twice.idxmax(), cell]
        problem = f"{image} has a {relation}-{distance} trial above already."
        table.fail(twice.idxmax(), "relation", f"{problem} Correct or remove one of the rows.")
    present = set(rows[cell].itertuples(index=False, name=None))
    lacking = [
        (image, "-".join(wanted.values()))
        for image in rows["image"].unique()
        for wanted in request.design.cells(cell[1:])
        if (image, *wanted.values()) not in present
    ]
    if lacking:
        listed = name_some(f"{name} of {image}" for image, name in lacking)
        problem = f"{table.path} lacks {listed}. An image needs both relations at each distance."
        request.stop_or_warn(problem, "Complete those images")
    return {image: Loss(Rule.INCOMPLETE) for image, _ in lacking}


def _warn_of_unmatched(table: Table, rows: pd.DataFrame, request: SetRequest) -> None:
    lengths = _lengths(rows).groupby([rows["image"], rows["distance"]])
    gaps, limit = lengths.max() - lengths.min(), request.settings.match_px
    if len(wide := gaps[gaps > limit].reset_index().to_numpy()):
        listed = name_some(f"{image} at {distance} ({gap:.0f} px)" for image, distance, gap in wide)
        warn(
            f"{table.path}: the same and the different distance differ by over {limit:g} px in "
            f"{listed}. The report compares their means; `twodot review` lets you drag the dots."
        )


def _pairs(rows: pd.DataFrame, design: Design) -> list[DotPair]:
    by_cell = {(row["relation"], row["distance"]): row for row in rows.to_dict("records")}
    pairs = []
    for cell in design.cells(["relation", "distance"]):
        if row := by_cell.get((cell["relation"], cell["distance"])):
            center, probe = (Dot((row[f"{d}_x"], row[f"{d}_y"])) for d in ("center", "probe"))
            pairs.append(DotPair(cell["relation"], cell["distance"], center, probe))
    return pairs
