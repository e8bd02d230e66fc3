import numpy as np
import pypdfium2
import pytest
from PIL import Image

from twodot.figure_files import write_figure
from twodot.report import figure_style, panels

LABELS = ["different − same, ρ", "Иванов"]


def drawn():
    figure, made = panels(["One", "Two"], height=2)
    for axes, label in zip(made, LABELS, strict=True):
        axes.plot([0, 1000], [3, 40_000])
        axes.set(xlabel=label, ylabel="RT (ms)")
    made[1].set_aspect(0.01)
    return figure


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    with figure_style():
        write_figure(drawn(), folder, "quick", pdf=True)
        drawn().savefig(folder / "plain.png")
    return folder


def test_the_png_is_what_matplotlib_would_save(written):
    with Image.open(written / "quick.png") as quick, Image.open(written / "plain.png") as plain:
        assert (quick.size, round(quick.info["dpi"][0])) == ((2100, 600), 300)
        apart = np.asarray(quick.convert("L"), int) - np.asarray(plain.convert("L"))
        ink = np.count_nonzero(np.asarray(plain.convert("L")) < 128)
    assert np.count_nonzero(abs(apart) > 128) < 0.05 * ink


@pytest.mark.parametrize("label", LABELS)
def test_common_and_rare_letters_stay_text(written, label):
    assert label in (written / "quick.svg").read_text("utf-8")
    with pypdfium2.PdfDocument(written / "quick.pdf") as pdf:
        assert label in pdf[0].get_textpage().get_text_bounded()
