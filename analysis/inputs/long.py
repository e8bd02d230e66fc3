"""A table with a row a trial: PsychoPy's output, a Data Viewer report, or our responses.csv."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

import pandas as pd

from twodot.conditions import DISTANCE_SPELLINGS, RELATION_SPELLINGS
from twodot.errors import TwodotError
from twodot.formats.manifest import Origin
from twodot.geometry import DOT_COLUMNS
from twodot.settings.analysis import AnalysisSettings
from twodot.tables import Table

from ..responses import MEASURES, STATUSES, complete
from .columns import find_columns, find_rt, lacks
from .outcomes import decode, flag, read_outcomes
from .source import Source
from .units import read_rt_ms

_PHASES = dict.fromkeys(("main", "exp", "experiment", "experimental", "test"), "main") | (
    dict.fromkeys(("practice", "prac", "pract", "practise", "training"), "practice")
)
_PRACTICE_LOOP = re.compile(r".*prac.*\.thisn")  # PsychoPy's counter of a loop named so
_CONDITION = r"(?i)^(?:(?P<image>.+)-)??(?P<relation>same|diff(?:erent)?)[-_ ](?P<distance>\w+)$"


def is_our_own(table: Table) -> bool:
    """Is this the responses.csv of an earlier analysis?"""
    return all(column in table for column in ("errors_logged", "status", "trial"))


def read_long(table: Table, settings: AnalysisSettings) -> Source:
    columns = find_columns(table, settings.columns)
    table = _with_design_columns(table, columns)
    blank = pd.concat([table.is_missing(columns[r]) for r in ("relation", "distance")], axis=1)
    listed = table.rows(~blank.all(axis=1))
    if listed.cells.empty:
        raise TwodotError(f"{table.path} has a header, but no trials. Leave it out.")
    phase = _phases(listed, columns, settings)
    columns = find_rt(listed.rows(phase == "main"), columns) | columns
    if (orphan := blank.all(axis=1) & table.cells[columns["rt"]].str.match(r"\[?\d")).any():
        problem = "this row has an RT, but no condition. Fill it in, or remove the row."
        table.fail(orphan.idxmax(), columns["relation"], problem)

    codes = settings.codes
    rows = pd.DataFrame(
        {
            "participant": _participants(listed, columns),
            "image": _images(listed, columns["image"]),
            "relation": decode(
                listed, columns["relation"], RELATION_SPELLINGS, codes.relation, "relation"
            ),
            "distance": decode(
                listed, columns["distance"], DISTANCE_SPELLINGS, codes.distance, "distance"
            ),
            "phase": phase,
        }
    )
    rows["rt_ms"], unit = read_rt_ms(listed, columns["rt"], rows["participant"], settings.rt_unit)
    rows["outcome"], logged = read_outcomes(
        listed, columns, rows["relation"], rows["rt_ms"].notna(), settings
    )
    rows = rows.assign(**{"errors_logged": int(logged), **_details(listed, columns)})
    used = [f"{role} from '{table.headers[name]}'" for role, name in columns.items()]
    description = f"a row a trial, RTs in {unit}; {', '.join(used)}"
    if skipped := len(table.cells) - len(rows):
        description += f"; {skipped} row(s) without a condition or an RT were passed over"
    return Source(table.path, description, complete(rows), [table.path])


def _with_design_columns(table: Table, columns: dict[str, str]) -> Table:
    """Find image, relation and distance, if need be in a condition's name or a trial's id."""
    for whole in filter(table.__contains__, (columns.pop("condition", ""), "trial")):
        parts = table.cells[whole].str.extract(_CONDITION)
        for role in map(str, parts.columns):
            if role not in columns and parts[role].notna().any():
                columns[role] = key = f"{role} in {whole}"
                table = replace(
                    table,
                    cells=table.cells.assign(**{key: parts[role].fillna(table.cells[whole])}),
                    headers={**table.headers, key: table.headers[whole]},
                )
    for role in ("relation", "distance", "image"):
        if role not in columns:
            raise lacks(table, role)
    return table


def _images(table: Table, column: str) -> pd.Series:
    if (unknown := table.is_missing(column)).any():
        table.fail(unknown.idxmax(), column, "the image is missing. Fill it in, or remove the row.")
    return table.text(column).str.normalize("NFC")  # macOS stores an accent apart from its letter


def _participants(table: Table, columns: Mapping[str, str]) -> pd.Series:
    if "participant" in columns:
        return table.text(columns["participant"]).str.normalize("NFC")
    if named := re.match(r"sub-([a-zA-Z0-9]+)_", table.path.name):
        return pd.Series(named[1], index=table.cells.index)
    raise lacks(table, "participant")


def _phases(table: Table, columns: dict[str, str], settings: AnalysisSettings) -> pd.Series:
    column = columns.get("phase")
    own = settings.columns.phase or settings.codes.phase
    if column == "trial_type" and not own and not table.codes(column).isin(list(_PHASES)).any():
        del columns["phase"]  # in BIDS it names the condition
    if "phase" in columns:
        return decode(table, columns["phase"], _PHASES, settings.codes.phase, "phase")
    practice = pd.Series(False, index=table.cells.index)
    for loop in filter(_PRACTICE_LOOP.fullmatch, table.headers):
        practice |= ~table.is_missing(loop)
    for name in filter(table.__contains__, ("practice", "is_practice")):
        practice |= flag(table, name)
    if "block" in columns:
        practice |= table.codes(columns["block"]).map(_PHASES) == "practice"
    return practice.map({True: "practice", False: "main"})


def _details(table: Table, columns: Mapping[str, str]) -> dict[str, pd.Series]:
    """The optional columns."""
    details = {name: table.numbers(name) for name in (*DOT_COLUMNS, *MEASURES) if name in table}
    if "order" in columns:
        details["order"] = table.numbers(columns["order"])
    if "block" in columns:  # blocks may have names instead
        details["block"] = pd.to_numeric(table.codes(columns["block"]), errors="coerce")
    if "same_button" in columns:
        details["same_hand"] = "button " + table.codes(columns["same_button"])
    if "same_hand" in table:
        details["same_hand"] = table.codes("same_hand").mask(table.is_missing("same_hand"), "")
    for name in ("onset_uncertain", "errors_logged", "synthetic_images"):
        if name in table:
            details[name] = flag(table, name).astype(int)
    if "excluded" in table:
        unmarked = table.is_missing("excluded") | table.codes("excluded").isin(["0", "false", "no"])
        reasons = table.cells["excluded"].mask(unmarked, "")
        # Only in our own file is a mark such as "outlier" ours, to be made anew.
        details["excluded"] = reasons if is_our_own(table) else reasons.mask(~unmarked, "marked")
    if "origin" in table and table.codes("origin").isin(get_args(Origin)).any():
        details["origin"] = table.choices("origin", {name: name for name in get_args(Origin)})
    if is_our_own(table):
        details |= {"status": table.choices("status", STATUSES), "trial": table.text("trial")}
    return details
