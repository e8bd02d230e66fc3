"""The estimators of lme4 and lmerTest, for uncorrelated effects of participants and images.

Both take Newton steps with the average information (Gilmour et al., 1995), and so need about ten
evaluations where a search without derivatives needs hundreds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..estimates import Floats, NotEnough
from .crossed import Covariance, Group, Products, spread_sums, squared_sums

_NEAR_ZERO = 1e-10  # of a variance's natural size: at 0 itself, its derivative is 0/0
_TOLERANCE = 1e-7  # of the deviance
_MAX_STEPS, _MAX_HALVINGS, _MAX_MODE_STEPS = 100, 12, 25
# With few errors for each random effect, Laplace's approximation can improve without end as the
# variances grow. No real study has log odds that vary this much.
_RUNAWAY_VARIANCE = 30


class NotConverged(NotEnough):
    def __init__(self) -> None:
        super().__init__("it did not converge")


@dataclass(frozen=True)
class Fit:
    coefficients: Floats
    covariance: Floats  # of the coefficients
    sds: Floats  # of each column of the groups, then of the residual if there is one
    deviance: float
    df: Callable[[Floats], float]  # of a contrast of the coefficients


@dataclass(frozen=True)
class _Point:
    at: Floats
    deviance: float
    gradient: Floats
    curvature: Floats  # close to the Hessian, and never negative
    coefficients: Floats
    covariance: Floats


def fit_reml(y: Floats, x: Floats, groups: Sequence[Group]) -> Fit:
    """A linear mixed model by REML, with Satterthwaite's degrees of freedom."""
    n, p = x.shape
    products = Products(groups, np.ones(n))

    def evaluate(variances: Floats) -> _Point:
        random, residual = variances[:-1], variances[-1]
        v = Covariance(products, random, residual)
        solved = v.solve(np.column_stack([x, y]))
        vx, vy = solved[:, :-1], solved[:, -1]
        covariance = np.asarray(np.linalg.inv(x.T @ vx), float)
        coefficients = covariance @ (x.T @ vy)
        errors = vy - vx @ coefficients
        deviance = v.log_det + n * np.log(residual) - np.linalg.slogdet(covariance).logabsdet
        deviance += (y - x @ coefficients) @ errors + (n - p) * np.log(2 * np.pi)

        traces = v.traces() - squared_sums(groups, vx @ np.linalg.cholesky(covariance))
        traces = np.append(traces, (n - p - traces @ random) / residual)
        spread = np.column_stack([spread_sums(groups, errors), errors])
        explained = vx.T @ spread
        curvature = spread.T @ v.solve(spread) - explained.T @ covariance @ explained
        gradient = traces - errors @ spread
        return _Point(variances, deviance, gradient, curvature, coefficients, covariance)

    errors = y - x @ np.linalg.lstsq(x, y)[0]
    noise = float(errors.var())
    floor = _NEAR_ZERO * noise * np.append(_natural_sizes(groups), 1)
    start = np.append(_rough_variances(groups, errors / noise, 1 / noise), noise / 2)
    best = _minimise(evaluate, start, floor)
    free = best.at > floor
    sds = np.sqrt(best.at) * free
    df = _satterthwaite(evaluate, best, free, n - p)
    return Fit(best.coefficients, best.covariance, sds, best.deviance, df)


def fit_logistic(y: Floats, x: Floats, groups: Sequence[Group]) -> Fit:
    """A logistic mixed model of 0s and 1s, by the Laplace approximation."""
    (n, p), sizes = x.shape, _natural_sizes(groups)
    random_part = np.zeros(n)  # each search for the mode starts from the last one

    def evaluate(parameters: Floats) -> _Point:
        nonlocal random_part
        variances, coefficients = parameters[:-p], parameters[-p:]
        if np.sum(variances / sizes) > _RUNAWAY_VARIANCE:
            raise NotConverged
        fixed_part = x @ coefficients
        random_part, v = _mode(y, fixed_part, random_part, groups, variances)
        log_odds = fixed_part + random_part
        chance = special.expit(log_odds)
        errors = y - chance
        deviance = 2 * np.sum(np.logaddexp(0, log_odds) - y * log_odds)
        deviance += random_part @ errors + v.log_det

        spread = np.column_stack([spread_sums(groups, errors), x])
        solved = v.solve(spread)
        information = spread.T @ solved
        gradient = np.append(v.traces() - errors @ spread[:, :-p], -2 * errors @ x)
        # The determinant also moves with the weights, and they with the mode.
        gradient += (v.prediction_variances() * (1 - 2 * chance)) @ solved
        curvature = information.copy()
        curvature[-p:, -p:] *= 2
        covariance = np.linalg.inv(information[-p:, -p:])
        return _Point(parameters, deviance, gradient, curvature, coefficients, covariance)

    share = float(y.mean())
    coefficients = np.linalg.lstsq(x, np.full(n, special.logit(share)))[0]
    variances = _rough_variances(groups, y - share, share * (1 - share))
    floor = np.append(_NEAR_ZERO * sizes, np.full(p, -np.inf))
    best = _minimise(evaluate, np.append(variances, coefficients), floor)
    sds = np.sqrt(best.at[:-p]) * (best.at > floor)[:-p]
    widening, df = _few_members_correction(x, groups)
    covariance = best.covariance * np.outer(widening, widening)
    return Fit(best.coefficients, covariance, sds, best.deviance, lambda _: df)


def _few_members_correction(x: Floats, groups: Sequence[Group]) -> tuple[Floats, int]:
    """A factor for each standard error, and the degrees of freedom of all tests.

    glmer's z tests take the variances as known, and so reject too often with few participants or
    images. Each coefficient that is constant within them uses up one. Those coefficients rest on
    a variance that maximum likelihood divides by their number, not by the number left.
    """
    widening, dfs = np.ones(x.shape[1]), []
    for group in groups:
        first = np.unique(group.members, return_index=True)[1]
        between = (x == x[first][group.members]).all(axis=0)
        dfs.append(max(len(first) - int(between.sum()), 1))
        widening[between] = np.maximum(widening[between], np.sqrt(len(first) / dfs[-1]))
    return widening, min(dfs)


def _mode(
    y: Floats, fixed_part: Floats, start: Floats, groups: Sequence[Group], variances: Floats
) -> tuple[Floats, Covariance]:
    """The likeliest random part of the log odds, by iteratively reweighted least squares."""
    random_part = start
    for _ in range(_MAX_MODE_STEPS):
        chance = special.expit(fixed_part + random_part)
        weights = chance * (1 - chance)
        v = Covariance(Products(groups, weights), variances)
        # Steps with the old weights cost next to nothing, and save factorisations.
        before = random_part
        for _ in range(4):
            errors = y - special.expit(fixed_part + random_part)
            step = v.predict(weights * random_part + errors) - random_part
            random_part = random_part + step / (largest := max(1.0, np.abs(step).max()))
            if largest > 1:
                break
        if np.abs(random_part - before).max() < 1e-7:
            return random_part, v
    raise np.linalg.LinAlgError("no mode")


def _natural_sizes(groups: Sequence[Group]) -> Floats:
    """The variance of each random effect that adds 1 to the variance of a response."""
    return np.concatenate([1 / np.mean(group.columns**2, axis=0) for group in groups])


def _rough_variances(groups: Sequence[Group], scores: Floats, weight: float) -> Floats:
    """Moment estimates to start from. `scores` are residuals times their `weight`."""
    sizes = [weight * g.sums(g.columns).diagonal(axis1=1, axis2=2) for g in groups]
    noise = np.concatenate([size.sum(axis=0) for size in sizes])
    scale = np.concatenate([(size**2).sum(axis=0) for size in sizes])
    return np.asarray(np.maximum(squared_sums(groups, scores) - noise, 0.2 * noise) / scale)


def _minimise(evaluate: Callable[[Floats], _Point], start: Floats, floor: Floats) -> _Point:
    """Newton's method, for parameters that must stay at or above their `floor`."""
    point = evaluate(start)
    curvature = point.curvature
    for _ in range(_MAX_STEPS):
        free = (point.at > floor) | (point.gradient < 0)
        step = np.zeros(len(start))
        step[free] = -_inverse(curvature[np.ix_(free, free)]) @ point.gradient[free]
        if (gain := -point.gradient @ step) < _TOLERANCE:
            return point
        for halving in range(_MAX_HALVINGS):
            tried = _attempt(evaluate, np.maximum(point.at + step / 2**halving, floor))
            if tried and tried.deviance < point.deviance:
                break
        else:
            if gain < 1e3 * _TOLERANCE:  # rounding hides what is left to gain
                return point
            break
        # Near the optimum, the gradients tell what the average information lacks (BFGS).
        moved, change = tried.at - point.at, tried.gradient - point.gradient
        if gain < 1 and moved @ change > 0:
            expected = curvature @ moved
            curvature = curvature + np.outer(change, change) / (moved @ change)
            curvature -= np.outer(expected, expected) / (moved @ expected)
        else:
            curvature = tried.curvature
        point = tried
    raise NotConverged


def _attempt(evaluate: Callable[[Floats], _Point], at: Floats) -> _Point | None:
    """A step can be too long for the arithmetic. A shorter one is then tried."""
    try:
        return evaluate(at)
    except np.linalg.LinAlgError:
        return None


def _inverse(matrix: Floats) -> Floats:
    """Of a Hessian, whatever its units, without the directions in which it is flat."""
    sizes = np.sqrt(np.maximum(matrix.diagonal(), np.finfo(float).tiny ** 0.25))
    values, vectors = np.linalg.eigh(matrix / np.outer(sizes, sizes))
    curved = values > 1e-8
    vectors = vectors[:, curved] / sizes[:, None]
    return np.asarray(vectors / values[curved] @ vectors.T)


def _satterthwaite(
    evaluate: Callable[[Floats], _Point], best: _Point, free: NDArray[np.bool_], most: int
) -> Callable[[Floats], float]:
    """As in lmerTest: from how a contrast's variance moves with the estimated variances."""
    hessian, slopes = [], []
    for at in np.flatnonzero(free):
        step = 1e-4 / np.sqrt(best.curvature[at, at])
        moved = evaluate(best.at + step * (np.arange(len(free)) == at))
        hessian.append((moved.gradient - best.gradient)[free] / step)
        slopes.append((moved.covariance - best.covariance) / step)
    uncertainty = 2 * _inverse((np.array(hessian) + np.array(hessian).T) / 2)

    def df(contrast: Floats) -> float:
        slope = np.array(slopes) @ contrast @ contrast
        variance = contrast @ best.covariance @ contrast
        return float(np.clip(2 * variance**2 / (slope @ uncertainty @ slope), 1, most))

    return df
