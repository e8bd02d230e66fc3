from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from twodot import TwodotError
from twodot.geometry import with_dots
from twodot.images import image_file, load_rgb


def test_a_dot_is_a_red_ring_with_a_white_core_around_its_pixel():
    pixels = np.asarray(with_dots(Image.new("L", (41, 30)), (12, 17)))
    y, x = np.mgrid[:30, :41]
    radius = np.hypot(x - 12, y - 17)
    assert (pixels[radius <= 5] == 255).all()
    assert (pixels[(radius > 5) & (radius <= 8)] == (255, 0, 0)).all()
    assert not pixels[radius > 8].any()


def test_sixteen_bit_grey_keeps_its_shades(tmp_path):
    Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16)).save(tmp_path / "deep.png")
    assert np.asarray(load_rgb(tmp_path / "deep.png"))[0, :, 0].tolist() == [0, 100, 255]


def test_a_truncated_image_is_named(tmp_path):
    path = tmp_path / "cut.jpg"
    Image.effect_noise((200, 200), 50).save(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(TwodotError, match=r"cut\.jpg"):
        load_rgb(path)


@pytest.mark.parametrize("name", ["../a.jpg", r"x\..\..\a.jpg", "/a.jpg", r"C:\a.jpg"])
def test_a_file_name_stays_inside_its_folder(name):
    with pytest.raises(TwodotError, match="outside"):
        image_file(Path("images"), name)


def test_backslashes_separate_folders():
    assert image_file(Path("images"), r"day1\a.jpg") == Path("images/day1/a.jpg")
