"""Each folder's format version and provenance, and writing a folder without losing another."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from .. import __version__
from ..errors import TwodotError, name_some
from ..files import read_json, write_json

MANIFEST = "manifest.json"
FORMAT_VERSION = 1

Origin = Literal["real", "dummy", "simulated"]
"""Where responses came from: people at a rig, a rehearsal at a desk, or a program."""


class Manifest(BaseModel):
    kind: str  # "trial set", "dataset", "behavior", "predictions", ...
    format_version: int = FORMAT_VERSION
    twodot_version: str = __version__
    created: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    origin: Origin | None = None  # None where no responses went in
    synthetic_images: bool = False
    seed: int | None = None
    settings: Mapping[str, Any] = {}
    inputs: Mapping[str, str] = {}  # name -> SHA-256
    details: dict[str, Any] = {}  # what only this kind of folder needs
    files: list[str] = []  # what a rerun may replace

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST, self.model_dump())


def read_manifest(folder: Path, kind: str) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        cause = f"it has no {MANIFEST}" if folder.exists() else "it doesn't exist"
        raise TwodotError(f"{folder} is not a {kind} folder: {cause}. Check the path.")
    try:
        manifest = Manifest.model_validate(read_json(path))
    except ValidationError as error:
        raise TwodotError(f"{path} is damaged, or not twodot's. Restore it.") from error
    if manifest.kind != kind:
        raise TwodotError(f"{folder} is a {manifest.kind} folder; a {kind} folder is needed.")
    if manifest.format_version > FORMAT_VERSION:
        raise TwodotError(
            f"{folder} has format {manifest.format_version}, from twodot "
            f"{manifest.twodot_version}. This is twodot {__version__}: upgrade it."
        )
    return manifest


def check_output(out: Path, kind: str, *, replace: bool) -> list[str]:
    """Refuse a folder that holds something else. Returns the files of an earlier run."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return []
    if replace and (out / MANIFEST).is_file():
        return read_manifest(out, kind).files
    raise TwodotError(f"{out} is in use, and is left as it is. Choose a new or empty folder.")


@contextmanager
def output_folder(out: Path, manifest: Manifest, *, replace: bool) -> Iterator[Path]:
    """Give a scratch folder whose files move to `out`, with the manifest, if all goes well.

    With `replace`, an earlier run's files give way, and files that the user added stay.
    """
    earlier = set(check_output(out, manifest.kind, replace=replace))
    parent = out.resolve().parent
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".twodot-", dir=parent) as scratch:
        stage = Path(scratch, "new")
        stage.mkdir()
        yield stage
        names = _file_names(stage) - {MANIFEST}
        manifest.files = sorted(names)
        manifest.write(stage)
        if not out.exists():
            stage.rename(out)
            return
        present = _file_names(out)
        if in_the_way := sorted(names & present - earlier):
            raise TwodotError(f"{out} holds your own {name_some(in_the_way)}. Move it away.")
        for name in earlier & present - names:
            (out / name).unlink()
        for name in [MANIFEST, *names]:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(stage / name, out / name)


def _file_names(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
