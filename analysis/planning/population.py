"""A dataset taken apart into participants, images and noise, from which new studies are drawn.

Drawing whole participants would not do: copies of one add no information, and each observed mean
already holds noise. So each part's variance is estimated without that noise, and drawn anew.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from twodot.design import Design
from twodot.errors import TwodotError, name_some

from ..statistics.ceiling import Floats
from ..statistics.cells import Indices, cell_codes
from .clustered import cell_groups, sweep

MIN_PARTICIPANTS = 8
MIN_IMAGES = 8
_MIN_REPEATS = 20  # responses to a trial that someone else has answered too


class DrawnStudy(NamedTuple):
    """A value for each response that is kept."""

    log_rt: Floats
    person: Indices
    image: Indices
    cell: Indices  # the place in `design.cells()`


@dataclass(frozen=True)
class Population:
    """All in log RT, with a column a cell of the design."""

    design: Design
    means: Floats
    participants: Floats  # a row for speed and for each effect: its SD over people, by its codes
    images: Floats  # likewise, over images
    residuals: Floats
    kept_share: float  # of the trials shown

    @classmethod
    def of(cls, responses: pd.DataFrame, design: Design | None = None) -> "Population":
        """From the kept responses of a `Behavior`."""
        design = design or Design()
        _require_enough(responses, design)
        person, image = (pd.factorize(responses[u], sort=True)[0] for u in ("participant", "image"))
        cell, n_cells = cell_codes(responses, design), design.n_cells()
        log_rt = np.log(responses["rt_ms"].to_numpy(float))

        # The other unit's means are taken out first, since they would only add noise.
        of_people = _covariance(sweep(log_rt, [image], cell, n_cells)[1], person, image, cell)
        of_images = _covariance(sweep(log_rt, [person], cell, n_cells)[1], image, person, cell)
        participants = _effects(*of_people, design, design.varying("participant"))
        images = _effects(*of_images, design, design.varying("image"))

        means, residuals = sweep(log_rt, [person, image], cell, n_cells)
        n_people, n_images = person.max() + 1, image.max() + 1
        total = residuals @ residuals / max(len(residuals) - n_people - n_images - n_cells + 2, 1)
        slopes = sum(np.mean(part[1:] ** 2, axis=1).sum() for part in (participants, images))
        noise = max(total - slopes, total / 10)
        # An unfinished session lowers this share, as it would in the next study.
        answered = len(responses.drop_duplicates(["participant", "image"]))
        scaled = residuals * np.sqrt(noise / np.mean(residuals**2))
        return cls(design, means, participants, images, scaled, answered / (n_people * n_images))

    def draw(
        self, participants: int, images: int, effect_scale: float, random: np.random.Generator
    ) -> DrawnStudy:
        """Each full group sees every image once in each of its cells, assigned afresh."""
        n_between, n_kinds, n_within = self._cells.shape
        kept = random.random((participants, images)) < self.kept_share
        turn, between = np.divmod(np.arange(participants), n_between)
        rank, kind = np.divmod(np.arange(images), n_kinds)
        n_groups = -(-participants // (n_between * n_within))
        starts = np.tile(rank % n_within, (n_groups, 1))
        for own in range(n_kinds):
            starts[:, kind == own] = random.permuted(starts[:, kind == own], axis=1)
        # For each participant and image, the cell after `turn` steps from the group's start.
        steps = np.tile(self._cells, 2)[between]
        places = starts[turn // n_within] + kind * 2 * n_within
        places += (turn % n_within + np.arange(participants) * steps[0].size)[:, None]
        person = np.repeat(np.arange(participants), kept.sum(axis=1))
        image, cell = np.broadcast_to(np.arange(images), kept.shape)[kept], steps.take(places[kept])

        means = self.means.mean() + effect_scale * (self.means - self.means.mean())
        of_people = random.normal(size=(participants, len(self.participants))) @ self.participants
        of_images = random.normal(size=(images, len(self.images))) @ self.images
        noise = random.choice(self.residuals, len(cell))
        width = len(means)  # flat indices are several times quicker
        log_rt = (means + of_people).take(person * width + cell) + noise
        log_rt += of_images.take(image * width + cell)
        return DrawnStudy(log_rt, person, image, cell)

    @cached_property
    def _cells(self) -> Indices:
        """Places in `design.cells()`, by the levels of a participant, of an image, and the rest."""
        design = self.design
        parts = (("participant",), ("image",), ("trial", "block", "session"))
        groups = [cell_groups(design, design.varying(*by)) for by in parts]
        cells = np.empty([group.max() + 1 for group in groups], np.intp)
        cells[tuple(groups)] = np.arange(design.n_cells())
        return cells


def _require_enough(responses: pd.DataFrame, design: Design) -> None:
    people, images = responses["participant"].nunique(), responses["image"].nunique()
    fix = "Add data, or plan from the published study."
    if people < MIN_PARTICIPANTS or images < MIN_IMAGES:
        raise TwodotError(
            f"These data have {people} participants and {images} images. Planning needs at least "
            f"{MIN_PARTICIPANTS} participants and {MIN_IMAGES} images. {fix}"
        )
    present = set(design.condition_of(responses.drop_duplicates(list(design.names))))
    if lacking := [name for name in design.conditions if name not in present]:
        raise TwodotError(f"Planning needs responses in {name_some(lacking)} too. {fix}")
    for unit in ("participant", "image"):
        if (factors := design.varying(unit)) and (
            responses.groupby(list(factors))[unit].nunique().min() < 2
        ):
            raise TwodotError(
                f"Planning needs two {unit}s at each level of {name_some(factors)}. {fix}"
            )
    if len(responses) - responses["trial"].nunique() < _MIN_REPEATS:
        raise TwodotError(
            "Too few participants answered the same trials to tell hard trials from noise. "
            f"Add a group of {design.group_size}, or plan from the published study."
        )


def _covariance(
    residuals: Floats, unit: Indices, other: Indices, cell: Indices
) -> tuple[Floats, Floats]:
    """The covariance of a unit's true effects between cells, and the pairs that each rests on.

    Two responses of one unit share its effect and no noise, so their mean product is that
    covariance. Taking means out biases every product alike; unrelated responses show by how much.
    """
    n_cells = cell.max() + 1

    def over_pairs(values: Floats, groups: Indices) -> Floats:
        sums = np.bincount(groups * n_cells + cell, values, (groups.max() + 1) * n_cells)
        by_group = sums.reshape(-1, n_cells)
        return np.asarray(by_group.T @ by_group - np.diag(np.bincount(cell, values**2)))

    def related_and_not(values: Floats) -> tuple[Floats, Floats]:
        related = over_pairs(values, unit)
        return related, over_pairs(values, 0 * unit) - related - over_pairs(values, other)

    # Hard trials have fewer correct responses, and must not count for less.
    slots = unit * n_cells + cell
    weights = 1 / np.bincount(slots)[slots]
    products, unrelated_products = related_and_not(residuals * weights)
    pairs, unrelated_pairs = (np.where(n > 1e-9, n, np.inf) for n in related_and_not(weights))
    covariance = products / pairs - unrelated_products / unrelated_pairs
    return covariance, np.nan_to_num(pairs, posinf=0)


def _effects(covariance: Floats, pairs: Floats, design: Design, between: tuple[str, ...]) -> Floats:
    """Independent effects whose sum has that covariance: one variance for each term."""
    codes = [np.ones((1, design.n_cells()))]
    for term in design.terms(name for name in design.names if name not in between):
        rows = np.array(design.contrasts(term))
        codes.append(rows / np.sqrt(np.mean(rows**2, axis=1, keepdims=True)))
    weights = np.sqrt(pairs).ravel()
    patterns = np.column_stack([(rows.T @ rows).ravel() * weights for rows in codes])
    # With one response a cell, the highest interaction can't be told from noise.
    known = np.linalg.matrix_rank(patterns)
    variances = np.linalg.lstsq(patterns[:, :known], covariance.ravel() * weights)[0]
    scaled = zip(codes, np.sqrt(np.maximum(variances, 0)), strict=False)
    return np.concatenate([rows * sd for rows, sd in scaled])
