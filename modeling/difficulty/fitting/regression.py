"""Ridge regression with a penalty for each term, set by the marginal likelihood of the fitted rows.

No setting is tuned by hand, and nothing outside the rows given to a fit can reach it. All heavy
algebra goes through torch: NumPy's and SciPy's thread pools would fight each other for the cores.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from threadpoolctl import threadpool_limits
from torch import Tensor

from ..cues.tokens import Floats

TUNING_ROWS = 1200  # penalties come from at most this many rows, as their cost grows with the cube
ROWS_AN_IMAGE = 4  # more labels of one image repeat its lesson; they must not loosen the penalties
CLIP_SD = 3.0  # so that one odd measure can't carry a prediction far off
# A log-normal prior on each variance, as a share of the target's. It steadies small sets.
TERM_SHARE, IMAGE_SHARE, NOISE_SHARE, PRIOR_LOG_SD = 0.03, 0.1, 0.2, 1.5
LOG_ODDS_VARIANCE = 1.0  # of the normal prior on a logistic regression's weights


@dataclass(frozen=True)
class Term:
    """Columns that share a penalty. A token's channels keep their relative sizes."""

    parts: Sequence[Floats]  # (rows, columns) each
    tokens: bool = False
    gate: Floats | None = None  # multiplies each row after scaling

    def scaling(self) -> tuple[Floats, Floats]:
        """Each column's mean, and the factor that gives each part a variance of 1 a column."""
        means, factors = [], []
        for part in self.parts:
            variance, mean = torch.var_mean(torch.tensor(part).float(), dim=0, correction=0)
            if self.tokens:  # layers count alike, however wide
                share = part.shape[1] * len(self.parts) / self.width
                variance = (variance.mean() * share).expand_as(variance)
            means.append(mean)
            factors.append(torch.where(variance > 1e-11, variance.rsqrt(), 0))
        return torch.cat(means).numpy(), torch.cat(factors).numpy()

    @property
    def width(self) -> int:
        return sum(part.shape[1] for part in self.parts)

    def scaled(self, mean: Floats, factor: Floats) -> Tensor:
        values = torch.from_numpy(np.concatenate(self.parts, axis=1, dtype=np.float32))
        values.sub_(torch.tensor(mean)).mul_(torch.tensor(factor))
        if not self.tokens:
            values.clamp_(-CLIP_SD, CLIP_SD)
        if self.gate is not None:
            values.mul_(torch.tensor(self.gate).float()[:, None])
        return values.div_(self.width**0.5)


Terms = Mapping[str, Term]


@dataclass(frozen=True)
class Linear:
    """A fitted regression. It holds no training row."""

    intercept: float
    terms: dict[str, Floats]  # (3, columns): mean, factor and weight

    def __call__(self, terms: Terms) -> Floats:
        total = sum(
            terms[name].scaled(mean, factor).double() @ torch.tensor(weight).double()
            for name, (mean, factor, weight) in self.terms.items()
        )
        return np.asarray(torch.as_tensor(total).numpy() + self.intercept)

    def rescaled(self, intercept: float, slope: float) -> "Linear":
        """The model of `intercept + slope × this`."""
        stretch = np.array([[1], [1], [slope]], np.float32)
        terms = {name: values * stretch for name, values in self.terms.items()}
        return Linear(intercept + slope * self.intercept, terms)


class Regression:
    """Fits on construction. `counts`, the responses behind each target, weigh the rows.

    With `counts`, an image's rows also share an error, so that four trials of one odd image
    don't count as four pieces of evidence.
    """

    def __init__(
        self, terms: Terms, target: Floats, images: NDArray[Any], counts: Floats | None = None
    ) -> None:
        self._scalings = {name: term.scaling() for name, term in terms.items()}
        self._columns = [term.scaled(*self._scalings[name]) for name, term in terms.items()]
        self._mean, self._sd = float(target.mean()), float(target.std()) or 1.0
        self._target = torch.tensor((target - self._mean) / self._sd, dtype=torch.float64)
        self._images = torch.tensor(pd.factorize(images, sort=True)[0])
        self._counts = None if counts is None else torch.tensor(counts, dtype=torch.float64)
        self._precision: Tensor | None = None

        rows, repeats = self._tuning_rows()
        shares = [TERM_SHARE] * len(terms) + [NOISE_SHARE]
        shares += [] if counts is None else [NOISE_SHARE, IMAGE_SHARE]
        stacked = torch.stack(list(self._kernels(rows)))
        self._variances = _likeliest_variances(stacked, self._target[rows], np.log(shares))
        if counts is None:
            self._variances[-1] *= repeats
        if len(rows) == len(target):
            self._precision = _inverse(torch.tensordot(self._variances, stacked, 1))[0]
        self.model = self._solve()

    def held_out(self) -> Floats:
        """Each row's prediction by the fit to all other images, at the same penalties."""
        precision = self._full_precision()
        pull, predicted = precision @ self._target, self._target.clone()
        for image in self._images.unique():
            rows = (self._images == image).nonzero()[:, 0]
            predicted[rows] -= torch.linalg.solve(precision[rows[:, None], rows], pull[rows])
        return np.asarray(predicted.numpy() * self._sd + self._mean)

    def _tuning_rows(self) -> tuple[Tensor, float]:
        """A few rows of each of many images, and how many rows each of them stands for."""
        each = ROWS_AN_IMAGE
        if self._counts is not None:  # an image's shared error already discounts its repeats
            each = max(each, TUNING_ROWS // len(self._images.unique()))
        random = np.random.default_rng(0)
        turn = random.permutation(int(self._images.max()) + 1)[self._images.numpy()]
        shuffled = pd.Series(turn).sample(frac=1, random_state=random).sort_values(kind="stable")
        few = shuffled.groupby(shuffled).head(each).index
        return torch.tensor(sorted(few[:TUNING_ROWS])), len(turn) / len(few)

    def _kernels(self, rows: Tensor) -> Iterator[Tensor]:
        """The rows' covariance by each term, then by each kind of error. One at a time."""
        for columns in self._columns:
            yield _gram(columns[rows])
        yield torch.eye(len(rows), dtype=torch.float64)
        if self._counts is not None:
            yield (self._counts.mean() / self._counts[rows]).diag()
            yield (self._images[rows, None] == self._images[rows]).double()

    def _full_precision(self) -> Tensor:
        if self._precision is None:
            count = len(self._target)
            covariance = torch.zeros(count, count, dtype=torch.float64)
            for number, kernel in enumerate(self._kernels(torch.arange(count))):
                covariance.add_(kernel, alpha=float(self._variances[number]))
            self._precision = _inverse(covariance)[0]
        return self._precision

    def _solve(self) -> Linear:
        widths = [columns.shape[1] for columns in self._columns]
        variances = self._variances[: len(widths)].repeat_interleave(torch.tensor(widths))
        if self._counts is None and len(self._target) > sum(widths):  # a large training set
            chunks = zip(*(columns.split(4096) for columns in self._columns), strict=True)
            normal = (self._variances[-1] / variances).diag()
            for chunk in chunks:
                normal += _gram(torch.cat(chunk, dim=1).T)
            weights = torch.linalg.solve(normal, self._onto_columns(self._target))
        else:
            weights = variances * self._onto_columns(self._full_precision() @ self._target)
        return _linear(0.0, self._scalings, weights.split(widths)).rescaled(self._mean, self._sd)

    def _onto_columns(self, by_row: Tensor) -> Tensor:
        return torch.cat([by_row.float() @ columns for columns in self._columns]).double()


def log_odds_model(terms: Terms, signs: Floats) -> Linear:
    """Logistic regression of signs (±1) on a few columns, each of which can only speak for +1.

    The penalty keeps it finite where the columns make no error.
    """
    scalings = {name: term.scaling() for name, term in terms.items()}
    scaled = [term.scaled(*scalings[name]).numpy() for name, term in terms.items()]
    columns = signs[:, None] * np.column_stack([np.ones(len(signs)), *scaled])

    def loss(weights: Floats) -> tuple[float, Floats]:
        margins, pull = columns @ weights, weights / LOG_ODDS_VARIANCE
        return pull @ weights / 2 - log_expit(margins).sum(), pull - expit(-margins) @ columns

    bounds = [(None, None)] + [(0, None)] * (columns.shape[1] - 1)
    best = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    weights = torch.tensor(best[1:]).split([term.width for term in terms.values()])
    return _linear(float(best[0]), scalings, weights)


def _linear(
    intercept: float, scalings: Mapping[str, tuple[Floats, Floats]], weights: Sequence[Tensor]
) -> Linear:
    parts = zip(scalings.items(), weights, strict=True)
    terms = {name: np.stack([*scaling, part.float().numpy()]) for (name, scaling), part in parts}
    return Linear(intercept, terms)


def _gram(columns: Tensor) -> Tensor:
    return (columns @ columns.T).double()


def _inverse(covariance: Tensor) -> tuple[Tensor, float]:
    """The inverse, and the log of the determinant."""
    root = torch.linalg.cholesky(covariance)
    return torch.cholesky_inverse(root), 2 * float(root.diagonal().log().sum())


def _likeliest_variances(kernels: Tensor, target: Tensor, prior: Floats) -> Tensor:
    flat = kernels.flatten(1)

    def loss(log_variances: Floats) -> tuple[float, Floats]:
        variances = torch.tensor(log_variances).exp()
        precision, log_determinant = _inverse((variances @ flat).view_as(kernels[0]))
        pull = precision @ target
        slopes = variances * (flat @ torch.addr(precision, pull, pull, alpha=-1).flatten())
        off = (log_variances - prior) / PRIOR_LOG_SD
        value = float(target @ pull) + log_determinant + float(off @ off)
        return value / 2, slopes.numpy() / 2 + off / PRIOR_LOG_SD

    # The bounds keep the covariance invertible where the target is free of noise.
    bounds = [(np.log(1e-3), np.log(10))] * len(prior)
    with threadpool_limits(1, "blas"):  # or SciPy's threads spin on the cores that torch needs
        best = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-4)
    return torch.tensor(best.x).exp()
