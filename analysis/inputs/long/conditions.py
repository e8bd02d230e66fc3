"""Each row's level of each factor."""

import re
from collections.abc import Mapping
from functools import partial

import pandas as pd

from twodot.design import Design
from twodot.errors import TwodotError, name_some
from twodot.settings.analysis import AnalysisSettings
from twodot.tables import Table

from .columns import Roles, lacks
from .rows import HOW_TO_KEEP_ROWS


def decode(table: Table, column: str, spellings: Mapping[str, str], role: str) -> pd.Series:
    """A column's values by their spellings, with the advice for one that is unknown."""
    table.column(column)
    try:
        return table.choices(column, spellings)
    except TwodotError as error:
        raise TwodotError("\n  ".join([str(error), *_advice_on_unknown_value(role)])) from error


def _advice_on_unknown_value(role: str) -> list[str]:
    advice = [
        "If it is a typing mistake, correct the cell.",
        f'If it is your code for one of those, write {role} = {{ CODE = "MEANING", ... }} under '
        "[analysis.codes] in the study file.",
    ]
    if role == "response":  # keep_rows would also take out the trials that have no response
        return [*advice, "If it is a key that gave no answer, empty the cell."]
    if role not in ("relation", "phase"):
        advice.append(f"If it is a further level of {role}, declare it under [design].")
    return [*advice, f"If such rows are not trials of this task, {HOW_TO_KEEP_ROWS}"]


def spellings_of(design: Design, settings: AnalysisSettings) -> dict[str, dict[str, str]]:
    """For each factor, what a table's values mean, the user's own codes included."""
    for section in ("columns", "codes"):
        for name in getattr(settings, section).model_extra:
            if name not in design.names:
                roles = [*type(getattr(settings, section)).model_fields, *design.factors]
                raise TwodotError(
                    f"'analysis.{section}.{name}' is neither a setting nor a factor of the "
                    f"design. Use one of {name_some(roles, 30)}."
                )
    spellings = {}
    for name, levels in design.levels.items():
        own = settings.codes.of(name)
        if unknown := sorted(set(own.values()) - set(levels)):
            raise TwodotError(
                f"analysis.codes.{name} gives '{unknown[0]}', but the design's levels of {name} "
                f"are {name_some(levels, 12)}. If it is a further level, declare it under "
                "[design]. If not, correct the name."
            )
        spellings[name] = design.spellings(name) | own
    return spellings


def with_names_split(
    table: Table, roles: Roles, design: Design, spellings: Mapping[str, Mapping[str, str]]
) -> Table:
    """Take image and levels out of a condition's name or a trial's id."""
    for whole, names in (("condition", design.names), ("trial", design.trial_factors)):
        if whole not in table:
            continue
        words = ["|".join(map(re.escape, spellings[name])) for name in names]
        pattern = "(?i)^(?:(?P<image>.+)-)??" + f"(?P<relation>{words[0]})"
        for name, choice in zip(names[1:], words[1:], strict=True):
            pattern += f"(?:[-_ /]+(?P<{name}>{choice}))?"
        parts = table.cells[whole].str.extract(pattern + "$")
        for role in map(str, parts.columns):
            if parts[role].notna().any():
                values = parts[role].fillna(table.cells[whole])
                table = table.with_column(key := f"{role} in {whole}", values, table.headers[whole])
                roles.add_alias(role, key)
    return table


def has_condition(
    table: Table, roles: Roles, spellings: Mapping[str, Mapping[str, str]]
) -> pd.Series:
    """The rows that name a relation or a distance."""
    named = pd.Series(False, index=table.cells.index)
    for role in ("relation", "distance"):
        for group in roles.candidates(table, role):
            for column in group:
                named |= table.codes(column).isin(list(spellings[role]))
    if not named.any():  # let the column's own error say why
        filled = roles.candidates(table, "relation")
        rows = table.rows(~table.is_missing(filled[0][0])) if filled else table
        roles.require(
            rows, "relation", partial(decode, spellings=spellings["relation"], role="relation")
        )
    return named


def read_levels(
    table: Table, roles: Roles, design: Design, spellings: Mapping[str, Mapping[str, str]]
) -> dict[str, pd.Series | str]:
    """A factor that varies by image may be left to the trial set."""
    found: dict[str, pd.Series | str] = {}
    for name, levels in design.levels.items():
        values = roles.read(table, name, partial(decode, spellings=spellings[name], role=name))
        if values is not None:
            found[name] = values
        elif len(levels) == 1:
            found[name] = levels[0]
        elif name in design.varying("image"):
            found[name] = ""
        else:
            raise lacks(table, name)
    return found
