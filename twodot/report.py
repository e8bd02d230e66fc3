"""What every report shares: one self-contained page, its style, and its figures."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib as mpl
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from PIL import Image

from .files import write_text
from .formats.manifest import Manifest

# Okabe and Ito's colours. Markers repeat the distinction for print.
BLUE, SKY, VERMILION, ORANGE, GREEN, PURPLE, GREY = (
    "#0072B2", "#56B4E9", "#D55E00", "#E69F00", "#009E73", "#CC79A7", "#666666",
)  # fmt: skip
CONDITION_COLORS = {
    "same-close": BLUE,
    "same-far": SKY,
    "different-close": VERMILION,
    "different-far": ORANGE,
}
CONDITION_MARKERS = dict(zip(CONDITION_COLORS, "osv^", strict=True))

_ORIGIN_LABELS = {
    "simulated": "Simulated data: no person gave these responses.",
    "dummy": "Dummy-mode data: a rehearsal without an eye tracker.",
}


def labels(manifest: Manifest) -> list[str]:
    """What must be said wherever these data show."""
    origin = [_ORIGIN_LABELS[manifest.origin]] if manifest.origin in _ORIGIN_LABELS else []
    return origin + ["Synthetic scenes, not photographs."] * manifest.synthetic_images


@contextmanager
def figure_style() -> Iterator[None]:
    """Build and save figures inside this, with `Figure()` rather than pyplot."""
    with mpl.rc_context(
        {
            "font.size": 9,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "figure.constrained_layout.use": True,
            "svg.fonttype": "none",  # text stays editable
            "svg.hashsalt": "twodot",
            "text.parse_math": False,  # a "$" in a user's id is text
        }
    ):
        yield


def save_figure(figure: Figure, folder: Path, name: str, manifest: Manifest) -> str:
    """Write `figures/<name>.svg` and `.png`, and return the SVG as a URI for an <img>."""
    if marks := labels(manifest):  # a figure travels without its report
        figure.supxlabel(" ".join(marks), color=VERMILION, fontsize=7)
    target = folder / "figures"
    target.mkdir(parents=True, exist_ok=True)
    figure.savefig(target / f"{name}.png", dpi=150)
    figure.set_layout_engine("none")  # laying out again would double the time
    figure.savefig(svg := target / f"{name}.svg", metadata={"Date": None})
    return _data_uri("image/svg+xml", svg.read_bytes())


def image_uri(image: Image.Image, longest_px: int = 320) -> str:
    """A photograph, shrunk to embed in a page."""
    small, encoded = image.copy(), io.BytesIO()
    small.thumbnail((longest_px, longest_px))
    small.save(encoded, "JPEG", quality=80)
    return _data_uri("image/jpeg", encoded.getvalue())


def _data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def write_page(
    path: Path, package: str, template: str, manifest: Manifest, **context: object
) -> None:
    """Render a template of `package`'s templates folder; it extends the core's page.html."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("twodot")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template)
    write_text(path, page.render(manifest=manifest, labels=labels(manifest), **context))
