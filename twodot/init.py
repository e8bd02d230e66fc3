"""Start a study's folder."""

from pathlib import Path

from .console import say
from .errors import TwodotError
from .files import write_text
from .settings import Rig, Study
from .settings.base import commented_toml

_HOW = "# Each value shown is the default. To change one, remove the '# ' before it.\n"


def init(study: Path) -> None:
    """Write a commented study.toml and rig.toml.

    Parameters
    ----------
    study
        The folder for the two files.
    """
    files = {study / "study.toml": Study(), study / "rig.toml": Rig()}
    for path in files:
        if path.exists():
            raise TwodotError(f"{path} exists, and is left as it is. Choose another folder.")
    for path, settings in files.items():
        write_text(path, _HOW + commented_toml(settings))
        say(f"Wrote {path}")
