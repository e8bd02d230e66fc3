"""Reading photographs the same way in every part."""

from pathlib import Path, PureWindowsPath

from PIL import Image, ImageOps

from .errors import TwodotError


def load_rgb(path: Path) -> Image.Image:
    """Decode a whole image, upright and in RGB."""
    try:
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise TwodotError(f"{path} can't be read as an image ({error}). Replace it.") from error
    if upright.mode.startswith("I;16"):  # convert() would clip all above 255 to white
        upright = upright.point(lambda value: value / 257)
    return upright.convert("RGB")


def image_file(folder: Path, name: str) -> Path:
    """Where a file named by a table or annotation lies; never outside the folder."""
    relative = PureWindowsPath(name)  # splits at both kinds of slash
    if relative.anchor or ".." in relative.parts:
        raise TwodotError(
            f"The file name {name!r} points outside {folder}. Give it relative to that folder."
        )
    return folder.joinpath(*relative.parts)
