"""Where a table's dots lie. Sets placed on the same images share trial ids, but not dots."""

import pandas as pd

from ..geometry import DOT_COLUMNS
from ..tables import Table


def read_dots(table: Table, ids: pd.Series) -> pd.DataFrame:
    """Whichever of the dots' columns the table has, indexed by `ids`."""
    columns = {column: table.numbers(column) for column in DOT_COLUMNS if column in table}
    return pd.DataFrame(columns, index=ids.index).set_index(ids)


def moved_trials(dots: pd.DataFrame, reference: pd.DataFrame) -> list[str]:
    """The ids, from the index, whose dots differ. What either side lacks is no difference."""
    expected = reference.reindex(index=dots.index, columns=DOT_COLUMNS)
    shifts = dots.reindex(columns=DOT_COLUMNS) - expected
    return list(shifts.index[shifts.abs().gt(0).any(axis=1)].unique())
