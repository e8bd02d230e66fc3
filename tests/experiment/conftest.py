import pytest

from tests.experiment.virtual_lab import VirtualLab
from tests.sets import make_set


@pytest.fixture
def trials(tmp_path):
    return make_set(tmp_path / "set", main=4)


@pytest.fixture
def lab(tmp_path):
    """Makes virtual labs that share a dataset's folder and a Host's disk."""
    made = []

    def make(*arguments, **options):
        made.append(VirtualLab(tmp_path, *arguments, **options))
        return made[-1]

    yield make
    for one in made:
        one.host.close_file()
