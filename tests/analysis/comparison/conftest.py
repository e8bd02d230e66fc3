import pandas as pd
import pytest

from twodot.formats.published import COLUMNS, published_trials
from twodot.tables import read_table


@pytest.fixture(scope="session")
def published(shared_data):
    """The authors' trials in their own order, and their responses."""
    table = read_table(shared_data / "published/test_data_grouping_with_all_beh.xls", COLUMNS)
    trials = published_trials(table)[["trial", "image", "relation", "distance"]]
    people = [name for name in table.headers if name.startswith("cg") and not name.endswith("_p")]
    responses = pd.concat(
        [trials.assign(participant=name, rt_ms=table.cells[name].astype(float)) for name in people],
        ignore_index=True,
    )
    return trials, responses[responses["rt_ms"] > 0]
