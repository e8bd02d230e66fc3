"""The two models of a study: what enters them, and whether the data are enough."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from twodot.design import Design
from twodot.errors import TwodotError
from twodot.settings.analysis import AnalysisSettings
from twodot.settings.base import closest

from ...responses import is_answered
from ..cells import cell_codes, split_factors
from ..estimates import NotEnough, Result
from .coding import Coded, code, r_name
from .effects import fit_all
from .fitting import NotConverged
from .formulas import UNITS, Formula, formulas_for, read_formula

MIN_PARTICIPANTS, MIN_IMAGES = 4, 5
MAX_PAIRS = 6_000_000  # of a participant and an image
_RESPONSES = ("log_rt", "rt_ms", "correct")
_NO_COVARIATES = {
    *(*_RESPONSES, *UNITS, "trial", "outcome", "interaction"),
    # A model's other keys in results.json:
    *("effects", "formula", "method", "program", "intercept", "sd", "slopes", "singular"),
    *("dropped", "fits", "lme4"),
}


@dataclass(frozen=True)
class Models:
    """Made early, so that a mistake in a formula or covariate stops `analyze` at once."""

    design: Design
    rows: pd.DataFrame
    coded: Coded  # a response that doesn't count for a model is NaN in that model's column
    covariates: Sequence[str]
    own_formula: Formula | None

    @classmethod
    def of(
        cls,
        study: pd.DataFrame,
        design: Design,
        settings: AnalysisSettings | None = None,
        tables: Mapping[str, pd.DataFrame] | None = None,
    ) -> "Models":
        """`tables` has more columns for covariates, by "trial" and by "participant"."""
        settings, rows = settings or AnalysisSettings(), study[is_answered(study)]
        own = read_formula(settings.mixed_formula, design) if settings.mixed_formula else None
        named = [*settings.covariates, *(own.variables if own else [])]
        groups = [name for part in (own.random if own else []) for name in part.group]
        covariates = [name for name in dict.fromkeys(named) if name not in design.names]
        rows = rows.assign(
            **{name: _column(name, rows, tables or {}) for name in covariates + groups}
        )
        if taken := {*map(r_name, covariates)} & _NO_COVARIATES:
            raise TwodotError(f"'{min(taken)}' can't be a covariate. Use a column of another name.")

        coded = code(rows, design, covariates)
        rt_ms = rows["rt_ms"].where(rows["excluded"] == "")
        correct = (rows["outcome"] == "correct").astype(float).where(rows["errors_logged"] == 1)
        table = coded.table.assign(log_rt=np.log(rt_ms), rt_ms=rt_ms, correct=correct)
        table = table.assign(**{name: rows[name] for name in groups if name not in table})
        chosen = [name for name in covariates if name in settings.covariates]
        return cls(design, rows, replace(coded, table=table), chosen, own)

    def without(self, participants: Sequence[str]) -> "Models":
        stays = ~self.rows["participant"].isin(participants)
        coded = replace(self.coded, table=self.coded.table[stays])
        return replace(self, rows=self.rows[stays], coded=coded)

    def of_rt(self) -> Result:
        """The linear model of log RT: the user's own, or the one that the design implies."""
        if formula := self.own_formula:
            groups = [name for part in formula.random for name in part.group]
            coded, lacking = self._complete(formula.response, formula.variables, groups)
            effects = [term for term in formula.fixed if coded.columns_of([term]) and term]
            return fit_all({formula: effects}, coded) | {"dropped": {}, **lacking}
        return self._implied("log_rt")

    def of_accuracy(self) -> Result:
        """The logistic model of all answers, with the terms that the design implies."""
        if self.coded.table["correct"].isna().all():
            raise NotEnough("the input holds only correct responses")
        return self._implied("correct")

    def _implied(self, response: str) -> Result:
        coded, counts = self._complete(response, self.covariates)

        def fitted(*, apart: bool) -> Result:
            formulas, dropped = formulas_for(
                response, coded, self.design, self.covariates, apart=apart
            )
            return fit_all(formulas, coded) | {"dropped": dropped, **counts}

        try:
            return fitted(apart=False)
        except NotConverged:
            return fitted(apart=True)

    def _complete(
        self, response: str, variables: Sequence[str], groups: Sequence[str] = ()
    ) -> tuple[Coded, Result]:
        """The rows that have all of a model's values, if they are enough; and their number."""
        counting = self.coded.table.dropna(subset=response)
        columns = [column for name in variables for column in self.coded.columns[name]]
        table = counting.dropna(subset=[*columns, *groups])
        _require_enough(self.rows.loc[table.index].assign(value=table[response]), self.design)
        if response == "correct":
            shares = table["correct"].groupby(cell_codes(self.rows.loc[table.index], self.design))
            for cell, share in shares.mean().items():
                if share in (0, 1):
                    name, all_are = self.design.conditions[cell], "correct" if share else "wrong"
                    raise NotEnough(
                        f"all answers in {name} are {all_are}, so its odds are infinite"
                    )
        counts = {"n_responses": len(table), "n_lacking_covariates": len(counting) - len(table)}
        return replace(self.coded, table=table), counts


def _column(name: str, rows: pd.DataFrame, tables: Mapping[str, pd.DataFrame]) -> pd.Series:
    """The first column of this name, in any letter case, that holds something."""
    for key, table in {"": rows, **tables}.items():
        for column in (column for column in table if str(column).lower() == name.lower()):
            values = rows[key].map(table[column]) if key else rows[column]
            if (values.notna() & (values != "")).any():
                return values
    held = [c for table in (rows, *tables.values()) for c in table if table[c].notna().any()]
    hint = closest(name, (str(column).lower() for column in held))
    raise TwodotError(
        f"The mixed model needs the column '{name}' (from analysis.covariates or "
        "analysis.mixed_formula), but no table, trial set or participants.tsv has values under "
        f"that name. {hint or 'Correct the name.'}"
    )


def _require_enough(rows: pd.DataFrame, design: Design) -> None:
    people, images = rows["participant"].nunique(), rows["image"].nunique()
    if people < MIN_PARTICIPANTS or images < MIN_IMAGES:
        raise NotEnough(
            f"it needs {MIN_PARTICIPANTS} participants and {MIN_IMAGES} images, "
            f"and has {people} and {images}"
        )
    if people * images > MAX_PAIRS:
        raise NotEnough(f"participants times images must stay under {MAX_PAIRS:,}")
    cells = cell_codes(rows, design)
    if not (counts := np.bincount(cells, minlength=design.n_cells())).all():
        raise NotEnough(f"the condition {design.conditions[counts.argmin()]} has no responses")
    for unit, n in zip(UNITS, (people, images), strict=True):
        if n <= design.n_cells(split_factors(rows, design, unit)[1]):
            raise NotEnough(f"each group has only one {unit}")
    own_cells = rows.groupby(["participant", cells])["value"]
    if len(rows) <= len(Design().conditions) * people + images or len(rows) == images:
        raise NotEnough("there are too few responses for each participant and image")
    if own_cells.std().max() < 1e-9 and not rows["value"].isin([0, 1]).all():
        raise NotEnough("RTs are constant within each participant and condition")
