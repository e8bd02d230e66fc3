"""The files that make a folder a BIDS dataset."""

from pathlib import Path

from twodot import __version__
from twodot.errors import TwodotError
from twodot.files import write_json, write_text
from twodot.formats import dataset
from twodot.formats.manifest import MANIFEST, Manifest, Origin, read_manifest
from twodot.settings.rig import DisplaySettings

from . import columns

BIDS_VERSION = "1.11.1"
_NAMES = {
    "real": "Two-dot task",
    "dummy": "Two-dot task (DUMMY MODE: a rehearsal without an eye tracker)",
    "simulated": "Two-dot task (SIMULATED: no person gave these responses)",
}
_README = """\
{name}

In each trial two dots lie on a picture, and the participant says whether they lie on the same
object while keeping their gaze on the first dot. Each events file has a row a trial, and its
sidecar explains the columns. participants.tsv says who belongs in the analysis, and
code/manifest.json holds the settings.
"""


def is_unused(root: Path) -> bool:
    """True of a folder with nothing in it but locks and unfinished writes."""
    if not root.is_dir():
        return not root.exists()
    return all(path.is_dir() or path.name.startswith(".") for path in root.rglob("*"))


def open_manifest(root: Path) -> Manifest:
    if not (root / dataset.MANIFEST_FOLDER / MANIFEST).is_file():
        cause = "is not a twodot dataset" if root.exists() else "doesn't exist"
        raise TwodotError(f"{root} {cause}. Give the folder that was --out of `twodot run`.")
    return read_manifest(root / dataset.MANIFEST_FOLDER, dataset.KIND)


def check_destination(root: Path, origin: Origin) -> None:
    """Refuse a folder that holds anything but a dataset of the same origin."""
    if is_unused(root):
        return
    if not (root / dataset.MANIFEST_FOLDER / MANIFEST).is_file():
        raise TwodotError(f"{root} is in use, and is left as it is. Choose a new or empty folder.")
    if (held := open_manifest(root).origin) != origin:
        raise TwodotError(
            f"{root} holds {held} data, and this session's would be {origin}. They never mix: "
            "choose another folder with --out."
        )


def write_top_files(root: Path, manifest: Manifest) -> None:
    """Write the manifest, and those of the other files that are missing: a lab may edit them."""
    manifest.write(root / dataset.MANIFEST_FOLDER)  # first, as it marks the folder as ours
    name = _NAMES[manifest.origin or "real"]
    description = {
        "Name": name,
        "BIDSVersion": BIDS_VERSION,
        "DatasetType": "raw",
        "GeneratedBy": [{"Name": "twodot", "Version": __version__}],
    }
    if not any(root.glob("README*")):
        write_text(root / "README", _README.format(name=name))
    files = {"participants.json": columns.PARTICIPANTS, "dataset_description.json": description}
    for file, content in files.items():
        if not (root / file).exists():
            write_json(root / file, content)


def write_events_sidecar(
    root: Path, participant: str, display: DisplaySettings, refresh_hz: float
) -> None:
    presentation = {
        "SoftwareName": "twodot",
        "SoftwareVersion": __version__,
        "ScreenDistance": display.distance_cm / 100,
        "ScreenOrigin": ["top", "left"],
        "ScreenRefreshRate": refresh_hz,
        "ScreenResolution": [display.width_px, display.height_px],
        "ScreenSize": [display.width_cm / 100, display.height_cm / 100],
    }
    sidecar = {"TaskName": dataset.TASK, "StimulusPresentation": presentation, **columns.EVENTS}
    write_json(dataset.events_path(root, participant).with_suffix(".json"), sidecar)
