"""From a model's formulas to its tests, as results.json holds them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import special

from twodot.design import Term, term_name

from ..estimates import NotEnough, Result, as_percent, t_test
from .coding import Coded
from .crossed import Group
from .fitting import Fit, NotConverged, fit_logistic, fit_reml
from .formulas import UNITS, Formula, random_name
from .general import fit_general

TABLE = "mixed_model.csv"
_R_START = (
    "library(lmerTest)",
    f'd <- read.csv("{TABLE}", colClasses = c(participant = "factor", image = "factor"))',
)


def fit_all(formulas: Mapping[Formula, Sequence[Term]], coded: Coded) -> Result:
    """Fit each formula, and take from it the tests of its effects."""
    tests: Result = {}
    fits = []
    for formula, effects in formulas.items():
        fit, described = _fit(formula, coded)
        sizes = [len(coded.columns_of([term])) for term in formula.fixed]
        places = dict(
            zip(formula.fixed, np.split(np.arange(sum(sizes)), np.cumsum(sizes)), strict=False)
        )
        if () in places:
            tests.setdefault("intercept", _coefficient(fit, places[()][0], ""))
        for term in effects:
            tests[term_name(term)] = _effect(fit, places[term], coded, term, formula.response)
        fits.append({"effects": list(map(term_name, effects)), **described})
    first = {key: value for key, value in fits[0].items() if key != "effects"}
    return {
        "effects": [name for name in tests if name != "intercept"],
        **tests,
        **first,
        "slopes": any(len(part.terms) > 1 for formula in formulas for part in formula.random),
        "singular": any(fit["singular"] for fit in fits),
        "lme4": "\n".join([*_R_START, *(fit["lme4"] for fit in fits)]),
        "fits": fits,
    }


def _fit(formula: Formula, coded: Coded) -> tuple[Fit, Result]:
    x, y = coded.matrix(formula.fixed), coded.table[formula.response].to_numpy(float)
    sizes = np.linalg.norm(x, axis=0)
    if not sizes.all() or np.linalg.eigvalsh((x / sizes).T @ (x / sizes))[0] < 1e-10:
        raise NotEnough(
            "a covariate is collinear with the other terms, so their effects can't be separated"
        )
    random = [(part, coded.columns_of(part.terms)) for part in formula.random]
    names = [random_name(column, part.group) for part, columns in random for column in columns]
    crossed = len(random) == 2 and {part.group for part, _ in random} == {(u,) for u in UNITS}
    text = formula.text(coded)
    call, method = f"lmer({text}, d)", "REML, with Satterthwaite's degrees of freedom"
    if not crossed or any(part.correlated and len(columns) > 1 for part, columns in random):
        fit, singular = fit_general(formula, coded)
        program = "mixedlm"
    else:
        groups = [
            Group(pd.factorize(coded.table[part.group[0]], sort=True)[0], coded.matrix(part.terms))
            for part in formula.random
        ]
        try:
            fit = (fit_logistic if formula.response == "correct" else fit_reml)(y, x, groups)
        except np.linalg.LinAlgError as error:
            raise NotConverged from error
        singular, program = not fit.sds.all(), "twodot"
    if formula.response == "correct":
        call = f"glmer({text}, d, binomial)"
        method = (
            "the Laplace approximation, with Wald tests on between-cluster degrees of freedom, "
            "and a small-sample correction of the standard errors of between-cluster effects"
        )
    return fit, {
        "formula": text,
        "method": method,
        "program": program,
        "sd": dict(zip([*names, "residual"], fit.sds, strict=False)),
        "singular": singular,
        "deviance" if formula.response == "correct" else "reml_deviance": fit.deviance,
        "lme4": f"summary({call})",
    }


def _coefficient(fit: Fit, place: int, response: str) -> Result:
    df = fit.df(np.eye(len(fit.coefficients))[place])
    test = t_test(fit.coefficients[place], np.sqrt(fit.covariance[place, place]), df)
    bounds = ("estimate", "low", "high")
    if response == "log_rt":
        test["percent"] = {key: as_percent(test)[key] for key in bounds}
    if response == "correct":
        test["odds_ratio"] = {key: np.exp(test[key]) for key in bounds}
    return test


def _effect(fit: Fit, places: np.ndarray, coded: Coded, term: Term, response: str) -> Result:
    """One coefficient's test, or else the joint test of several, with each beside it."""
    each = {}
    for place, columns in zip(places, coded.columns_of([term]), strict=True):
        meanings = [coded.meanings[column] for column in columns]
        meaning = meanings[0] if len(term) == 1 else " × ".join(f"({m})" for m in meanings)
        each[":".join(columns)] = _coefficient(fit, place, response) | {"meaning": meaning}

    # As in lmerTest: the effect as independent contrasts, whose degrees of freedom are combined.
    variances, directions = np.linalg.eigh(fit.covariance[np.ix_(places, places)])
    f, df1 = np.mean((fit.coefficients[places] @ directions) ** 2 / variances), len(places)
    dfs = np.array([fit.df(row) for row in directions.T @ np.eye(len(fit.coefficients))[places]])
    total = np.sum(dfs / (dfs - 2)) if dfs.min() > 2 else None
    df2 = 2 * total / (total - df1) if total else dfs.min()
    joint = {"F": f, "df1": df1, "df2": df2, "p": special.fdtrc(df1, df2, f)}
    return joint | (each.popitem()[1] if df1 == 1 else {"coefficients": each})
