"""The authors' table: a row a trial, and a column of correct RTs for each participant."""

import re

import pandas as pd

from twodot.errors import TwodotError
from twodot.formats import published
from twodot.formats.dataset import Outcome
from twodot.settings.analysis import AnalysisSettings
from twodot.tables import Table

from ..responses import DOTS, complete
from .source import Source
from .units import read_rt_ms


def is_wide(table: Table) -> bool:
    return all(column in table for column in published.COLUMNS) and not any(
        column in table for column in ("reaction_time", "rt", "rt_ms", "participant")
    )


def read_wide(table: Table, settings: AnalysisSettings) -> Source:
    trials = published.published_trials(table)
    # `X_p` beside `X` holds percentiles, which tells a participant's column from any other.
    people = [key for key in table.headers if f"{key}_p" in table or re.fullmatch(r"cg\d+", key)]
    if not people:
        raise TwodotError(
            f"{table.path} lists trials, but no participant's RTs. "
            "Use test_data_grouping_with_all_beh.xls."
        )
    design = trials[["trial", "image", "relation", "distance", *DOTS]]
    sessions = []
    for key in people:
        participant = pd.Series(table.headers[key], index=trials.index)
        rt_ms, _ = read_rt_ms(table, key, participant, settings.rt_unit)
        sessions.append(design.assign(participant=participant, rt_ms=rt_ms)[rt_ms.notna()])
    rows = pd.concat(sessions).assign(outcome=str(Outcome.CORRECT), errors_logged=0)
    description = "a column a participant, correct responses only"
    return Source(table.path, description, complete(rows), [table.path], trials)
