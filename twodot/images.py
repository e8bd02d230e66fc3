"""Reading and embedding photographs the same way in every part."""

import base64
import io
from pathlib import Path, PureWindowsPath

from PIL import Image, ImageOps

from .errors import TwodotError


def load_rgb(path: Path) -> Image.Image:
    """Decode a whole image, upright and in RGB."""
    try:
        with Image.open(path) as opened:
            ImageOps.exif_transpose(opened, in_place=True)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise TwodotError(f"{path} can't be read as an image ({error}). Replace it.") from error
    image: Image.Image = opened
    if image.mode.startswith("I;16"):  # convert() would clip all above 255 to white
        image = image.point(lambda value: value / 257)
    return image.convert("RGB")


def jpeg_uri(image: Image.Image, *, quality: int = 80) -> str:
    """A picture as text, to embed in a page or an SVG."""
    image.save(encoded := io.BytesIO(), "JPEG", quality=quality)
    return data_uri("image/jpeg", encoded.getvalue())


def data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def image_file(folder: Path, name: str) -> Path:
    """Where a file named by a table or annotation lies; never outside the folder."""
    relative = PureWindowsPath(name)  # splits at both kinds of slash
    if relative.anchor or ".." in relative.parts:
        raise TwodotError(
            f"The file name {name!r} points outside {folder}. Give it relative to that folder."
        )
    return folder.joinpath(*relative.parts)
