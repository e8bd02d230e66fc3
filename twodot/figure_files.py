"""Writing a figure in three formats, with as little as possible worked out three times."""

import string
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import png
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.image import AxesImage
from matplotlib.text import Text
from numpy.typing import NDArray
from PIL import Image

from .files import atomic_path
from .images import jpeg_uri
from .version import __version__

Pixels = NDArray[np.uint8]  # rows by columns by RGB

DPI = 300
_COMMON_LETTERS = frozenset(string.printable + "−–×±°·²′ρ")


class Photograph(AxesImage):
    """A picture that an SVG holds as JPEG: a fifth of the size of Matplotlib's PNG."""

    def __init__(
        self, axes: Axes, picture: Image.Image, extent: tuple[float, float, float, float]
    ) -> None:
        super().__init__(axes, extent=extent, interpolation="none", origin="upper")
        self.set_data(np.asarray(picture))
        self._picture = picture
        axes.add_image(self)

    def draw(self, renderer: Any) -> None:
        if not (svg := getattr(renderer, "writer", None)):
            super().draw(renderer)
            return
        box = self.get_window_extent(renderer)
        place = {"x": box.xmin, "y": renderer.height - box.ymax}
        place |= {"width": abs(box.width), "height": abs(box.height)}
        source = {"xlink:href": jpeg_uri(self._picture, quality=92), "preserveAspectRatio": "none"}
        svg.element("image", attrib=source | {name: f"{pt:.3f}" for name, pt in place.items()})


def write_figure(figure: Figure, folder: Path, name: str, *, pdf: bool) -> Path:
    """Write PNG, PDF and SVG, and give the SVG's path. The figure can't be edited afterwards."""
    folder.mkdir(parents=True, exist_ok=True)
    FigureCanvasAgg(figure)
    _use_small_fonts(figure)
    _fix_layout(figure)
    if pdf:
        _write_pdf(figure, page := folder / f"{name}.pdf")
    _write_png(_pixels_of_pdf(page) if pdf else _pixels_of_figure(figure), folder / f"{name}.png")
    figure.savefig(svg := folder / f"{name}.svg", metadata={"Date": None})
    return svg


def _write_pdf(figure: Figure, path: Path) -> None:
    # Compressing a photograph without loss saves little, and takes longer than all the rest.
    images = [image for axes in figure.axes for image in axes.images]
    photographs = any(isinstance(image, Photograph) for image in images)
    with mpl.rc_context({"pdf.compression": 0} if photographs else {}):
        figure.savefig(path, metadata={"CreationDate": None})


def _pixels_of_pdf(path: Path) -> Pixels:
    """Three times as fast as drawing the figure again."""
    import pypdfium2

    scale = DPI / 72 - 1e-6  # the size is rounded up, and 7 inches are to be 2,100 pixels
    with pypdfium2.PdfDocument(path.read_bytes()) as document:
        bitmap = document[0].render(scale, rev_byteorder=True, no_smoothimage=True)
        return np.asarray(bitmap.to_numpy())


def _pixels_of_figure(figure: Figure) -> Pixels:
    figure.set_dpi(DPI)
    canvas: Any = figure.canvas
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def _write_png(pixels: Pixels, path: Path) -> None:
    """With no alpha channel, which some journals refuse. Pillow takes three times as long."""
    (height, width, _), per_meter = pixels.shape, round(DPI / 0.0254)
    writer = png.Writer(
        width,
        height,
        greyscale=False,
        compression=3,
        x_pixels_per_unit=per_meter,
        y_pixels_per_unit=per_meter,
        unit_is_meter=True,
    )
    with path.open("wb") as file:
        writer.write_packed(file, pixels.reshape(height, -1))


def _fix_layout(figure: Figure) -> None:
    """Place the panels and their labels once, for all formats."""
    each_axis = [axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]
    for axis in each_axis:
        if not axis.label.get_text():
            axis.set_label_coords(0, 0)  # or the ticks are measured again, to place no text
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    figure.set_layout_engine(None)
    for axes in figure.axes:
        axes.apply_aspect()
    for axis in each_axis:
        if axis.label.get_text():
            axis.get_tightbbox()  # moves the label clear of the ticks
            place = axis.label.get_transform().transform(axis.label.get_position())
            axis.set_label_coords(*axis.axes.transAxes.inverted().transform(place))
        if not axis.get_offset_text().get_text():  # else nothing is placed by the ticks now
            for tick in axis.majorTicks:
                tick.label1.set_in_layout(False)


def _use_small_fonts(figure: Figure) -> None:
    """A PDF embeds those ten times faster. A text with rarer letters keeps the whole font."""
    for text in figure.findobj(Text):
        text.set_fontfeatures(["-liga"])  # the "ff" of "different" stays two letters to edit
        font = text.get_fontproperties()
        if _COMMON_LETTERS.issuperset(text.get_text()):
            font.set_file(
                _small_font(tuple(font.get_family()), font.get_style(), font.get_weight())
            )


@cache
def _small_font(family: tuple[str, ...], style: Any, weight: int | str) -> str:
    """A copy with only the common letters, kept beside Matplotlib's own list of fonts."""
    font = findfont(FontProperties(family=family, style=style, weight=weight))
    if not Path(font).is_relative_to(mpl.get_data_path()):  # a user's own may forbid copies
        return font
    copy = Path(mpl.get_cachedir(), f"twodot-{__version__}-{mpl.__version__}-{Path(font).name}")
    if not copy.exists():
        from fontTools import subset

        options = subset.Options(hinting=False, legacy_kern=True, notdef_outline=True)
        options.name_IDs = ["*"]  # with its licence
        options.drop_tables += ["GPOS", "GSUB", "GDEF", "MATH", "FFTM"]
        subsetter = subset.Subsetter(options)
        subsetter.populate(text="".join(_COMMON_LETTERS))
        # Windows refuses to replace a copy that another process has just made and opened.
        with (
            suppress(PermissionError),
            atomic_path(copy) as partial,
            subset.load_font(font, options) as whole,
        ):
            subsetter.subset(whole)
            whole.save(partial)
    return str(copy)
