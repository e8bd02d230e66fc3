"""Joining inputs, so that nothing counts twice and nothing is mixed that mustn't be."""

from collections.abc import Sequence

import pandas as pd

from twodot.errors import TwodotError, name_some
from twodot.geometry import DOT_COLUMNS
from twodot.settings.analysis import AnalysisSettings

from ..responses import COPY, is_answered
from .source import Source

_SAME_ROW = ["participant", "trial", "phase", "outcome", "rt_ms"]
_MIN_TO_TELL_A_COPY = 8  # responses


def merge(
    sources: Sequence[Source], names: Sequence[str], settings: AnalysisSettings
) -> tuple[pd.DataFrame, list[str]]:
    """All sources' responses, and what the reader should know about them."""
    rows = pd.concat(
        [s.responses.assign(source=name) for s, name in zip(sources, names, strict=True)],
        ignore_index=True,
    )
    _refuse_mixed_origins(rows)
    _refuse_moved_dots(rows)
    notes: list[str] = []
    rows = _without_repeated_rows(rows, settings.allow_repeats, notes)
    if not settings.allow_repeats:
        _refuse_shared_ids(rows, notes)
    rows = _mark_copies(rows, notes)
    ids = pd.Series(rows["participant"].unique())
    if len(alike := ids[ids.str.lower().str.lstrip("0").duplicated(keep=False)]):
        notes.append(f"These ids look alike, and count as different people: {name_some(alike)}.")
    return rows.drop(columns="source").reset_index(drop=True), notes


def _refuse_mixed_origins(rows: pd.DataFrame) -> None:
    origins = rows.groupby("origin")["source"].first()
    if len(origins) > 1:
        listed = "; ".join(f"{source} is {origin}" for origin, source in origins.items())
        raise TwodotError(f"These data can't be mixed: {listed}. Analyse them apart.")


def _refuse_moved_dots(rows: pd.DataFrame) -> None:
    placed = rows.dropna(subset=DOT_COLUMNS).drop_duplicates(["trial", *DOT_COLUMNS])
    if (moved := placed["trial"].duplicated()).any():
        trial = placed.at[moved.idxmax(), "trial"]
        where = placed.loc[placed["trial"] == trial, "source"].unique()
        raise TwodotError(
            f"Trial {trial} has its dots in different places in {name_some(where)}, so these "
            "responses come from different trial sets. Analyse them apart."
        )


def _main_answers(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[is_answered(rows) & (rows["phase"] == "main")]


def _without_repeated_rows(rows: pd.DataFrame, by_design: bool, notes: list[str]) -> pd.DataFrame:
    keys = rows[_SAME_ROW].round(2)
    nth = keys.groupby([rows["source"], *_SAME_ROW], dropna=False).cumcount()
    across = keys.assign(nth=nth).duplicated()
    # Within one input an aborted or practice trial may truly recur, but not an answer with its RT.
    answers = _main_answers(rows[~across])
    twins = keys.loc[answers.index].duplicated(keep=False).groupby(answers["participant"])
    doubled = twins.all() if by_design else twins.any()
    repeated = across | ((nth > 0) & rows["participant"].isin(doubled.index[doubled]))
    for source, copies in rows[repeated].groupby("source"):
        notes.append(
            f"{source} repeats {len(copies)} row(s) of {name_some(copies['participant'].unique())}."
            " Each is counted once."
        )
    # A participant whom any input leaves out stays out.
    left_out = rows[rows["status"] != "included"].groupby("participant")["status"].first()
    status = rows["participant"].map(left_out).astype(str).fillna("included")
    return rows.assign(status=status)[~repeated]


def _refuse_shared_ids(rows: pd.DataFrame, notes: list[str]) -> None:
    answers = _main_answers(rows)
    again = answers[answers.duplicated(["participant", "image"], keep=False)]
    for column, clash in [
        ("image", again.groupby(["participant", "image"])["source"].transform("nunique") > 1),
        ("trial", again.duplicated(["participant", "trial"])),
    ]:
        if clash.any():
            participant, item = again.loc[clash.idxmax(), ["participant", column]]
            where = again.loc[again["participant"] == participant, "source"].unique()
            cure = "set separate_ids = true under [analysis]" if len(where) > 1 else "rename one"
            raise TwodotError(
                f"Participant {participant} answers {column} {item} more than once, differently, "
                f"in {name_some(where)}. If two people share this id, {cure}. If trials repeat by "
                "design, set allow_repeats = true under [analysis]."
            )
    if len(again):
        notes.append(
            f"{name_some(again['participant'].unique())} saw an image in more than one condition."
        )
    spread = answers.groupby("participant")["source"].nunique()
    if (spread > 1).any():
        notes.append(f"Joined from several inputs: {name_some(spread.index[spread > 1])}.")


def _mark_copies(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Find the same session under two ids, such as 007 and, after a spreadsheet, 7."""
    correct = rows[(rows["outcome"] == "correct") & (rows["phase"] == "main")]
    hashes = pd.util.hash_pandas_object(correct[["trial", "rt_ms"]].round(), index=False)
    sessions = hashes.groupby(correct["participant"], sort=False).agg(["sum", "size"])
    sessions = sessions[sessions["size"] >= _MIN_TO_TELL_A_COPY].reset_index()
    original = sessions.groupby("sum")["participant"].transform("first")
    copies = sessions["participant"][sessions["participant"] != original]
    if len(copies):
        pairs = name_some(f"{name} (of {original[at]})" for at, name in copies.items())
        notes.append(f"Left out, as exact copies of another participant's responses: {pairs}.")
    return rows.assign(status=rows["status"].mask(rows["participant"].isin(copies), COPY))
