from itertools import count

import pytest

from twodot import console


@pytest.mark.parametrize(
    ("item_s", "lines"), [(1, []), (25, ["Work: 3/7", "Work: 6/7"])], ids=["quick", "long"]
)
def test_a_log_gets_a_line_of_progress_a_minute(item_s, lines, monkeypatch, capsys):
    monkeypatch.setattr(console, "monotonic", count(0, item_s).__next__)
    assert list(console.progress(range(7), "Work")) == list(range(7))
    assert capsys.readouterr().err.splitlines() == lines
