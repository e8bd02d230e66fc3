"""Writing a figure in three formats, with as little as possible worked out three times."""

import string
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text
from PIL import Image

from .files import atomic_path
from .version import __version__

DPI = 300
_COMMON_LETTERS = frozenset(string.printable + "−–×±°·²′ρ")


def write_figure(figure: Figure, folder: Path, name: str, *, pdf: bool) -> Path:
    """Write PNG, PDF and SVG, and give the SVG's path. The figure can't be edited afterwards."""
    folder.mkdir(parents=True, exist_ok=True)
    figure.set_dpi(DPI)
    FigureCanvasAgg(figure)
    _use_small_fonts(figure)
    _fix_layout(figure)
    _write_png(figure, folder / f"{name}.png")
    if pdf:
        figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
    figure.savefig(svg := folder / f"{name}.svg", metadata={"Date": None})
    return svg


def _write_png(figure: Figure, path: Path) -> None:
    """Without the alpha channel that `savefig` adds, and that some journals refuse."""
    canvas: Any = figure.canvas
    canvas.draw()
    pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    pixels.save(path, dpi=(DPI, DPI), compress_type=zlib.Z_RLE)
    del canvas.renderer  # so that the next figure can have its memory


def _fix_layout(figure: Figure) -> None:
    """Place the panels and their labels once, for all formats."""
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    figure.set_layout_engine(None)
    for axes in figure.axes:
        axes.apply_aspect()
        for axis in (axes.xaxis, axes.yaxis):
            if axis.label.get_text():
                axis.get_tightbbox()  # moves the label clear of the ticks
            place = axis.label.get_transform().transform(axis.label.get_position())
            axis.set_label_coords(*axes.transAxes.inverted().transform(place))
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
