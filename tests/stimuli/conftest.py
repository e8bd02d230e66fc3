import shutil

import pytest

from twodot.stimuli import draw_scenes, place


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    return draw_scenes(tmp_path_factory.mktemp("scenes"), n_images=12, seed=3)


@pytest.fixture(scope="session")
def placed_scenes(scenes, tmp_path_factory):
    out = tmp_path_factory.mktemp("placed")
    return place(scenes, images=scenes.parent / "images", out=out, report=False)


@pytest.fixture
def scene_set(placed_scenes, tmp_path):
    """The folder of a set that a test may change."""
    return shutil.copytree(placed_scenes.source, tmp_path / "set")
