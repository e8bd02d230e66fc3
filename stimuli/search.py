"""Finding center dots from which all four probes can be placed. The search misses none.

Moving the center dot by one pixel changes every distance by at most one. So a center that
falls 10 px short of working rules out all centers within 10 px, and few need to be tried.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from twodot.formats.masks import Mask
from twodot.geometry import Point
from twodot.settings.placement import PlacementSettings

from .candidates import Candidates, Ring, draw_candidates, matched
from .layout import Floats, Layout, Points, Region
from .rules import Rule

STEP_PX = 0.5  # between the distances at which a shortfall is measured
TRAINING_TRIES = 300  # center dots tried on each object, when they may lie anywhere
TRAINING_SPACING_PX = 32  # between one object's center dots: two patches of a ViT

Centers = NDArray[np.integer]  # (n, 3): x, y, object


@dataclass(frozen=True)
class Site:
    """A center dot that works, its two objects, and probes to choose from."""

    center: Point
    first: int
    second: int
    candidates: tuple[Candidates, ...]  # close, far


def image_random(seed: int, *keys: object) -> np.random.Generator:
    """Random numbers that depend on nothing but the seed and the keys."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr((seed, keys)).encode()).digest()))


def find_site(
    layout: Layout, settings: PlacementSettings, random: np.random.Generator, *, nearest: bool = True, only: Point | None = None
) -> Site | Rule:
    """The working center dot nearest the middle; or a random one, or `only` this one."""
    if len(layout.objects) < 2:
        return Rule.TWO_OBJECTS

    def centers(search: _Search) -> Centers:
        found = search.middle_centers()
        if only:
            return np.asarray(found[(found[:, :2] == only).all(axis=1)])
        return found if nearest else random.permutation(found)

    # Another mask's edge looks like an edge too, so keep the margin from it wherever that works.
    for roomy in (True, False):
        search = _Search(layout, settings, roomy)
        if site := next(search.sites(tried := centers(search), random), None):
            return site
    return search.failed_rule(tried)


def find_training_sites(
    layout: Layout, settings: PlacementSettings, random: np.random.Generator, count: int
) -> list[Site] | Rule:
    """Up to `count` center dots anywhere on the objects, from a random sample of their pixels."""
    if len(layout.objects) < 2:
        return Rule.TWO_OBJECTS
    search = _Search(layout, settings, roomy=True)
    centers = search.sampled_centers(random)
    sites = []
    for site in search.sites(centers, random):
        sites.append(site)
        if len(sites) == count:
            break
    return sites or search.failed_rule(centers)


class _Search:
    def __init__(self, layout: Layout, settings: PlacementSettings, roomy: bool) -> None:
        self.layout, self.settings = layout, settings
        margin, tolerance = settings.edge_margin_px, settings.tolerance_px
        self.room = cache(lambda index: layout.room(index, margin, roomy=roomy))
        self.partners = cache(layout.overlapping)
        self.limits = [(d - tolerance, d + tolerance) for d in (settings.close_px, settings.far_px)]
        steps = int(np.ceil(2 * tolerance / STEP_PX)) + 1
        self.radii = np.array([np.linspace(low, high, steps) for low, high in self.limits])

    def middle_centers(self) -> Centers:
        """Each pixel near the middle that has room for a dot, nearest first."""
        middle, within = np.array(self.layout.size) // 2, self.settings.center_within_px
        points = middle + _ring(0, within).points
        near = ((self.layout.low <= middle + within) & (self.layout.high > middle - within)).all(1)
        owner = np.full(len(points), -1)
        for index in self.layout.objects:
            if near[index]:
                owner[self.room(index).holds(points)] = index
        return np.column_stack([points, owner])[owner >= 0]

    def sampled_centers(self, random: np.random.Generator) -> Centers:
        samples = [np.empty((0, 3), int)]
        for index in self.layout.objects:
            room = self.room(index)
            pixels = np.flatnonzero(room.pixels)
            chosen = random.choice(pixels, min(TRAINING_TRIES, pixels.size), replace=False)
            points = np.column_stack(np.divmod(chosen, room.pixels.shape[1])) + room.corner
            samples.append(np.column_stack([points, np.full(len(points), index)]))
        return random.permutation(np.concatenate(samples))

    def sites(self, centers: Centers, random: np.random.Generator) -> Iterator[Site]:
        """The centers that work, in their order, and not crowded together."""
        found: list[Site] = []

        def shortfall(center: Points, first: int) -> float:
            short, seconds = self._shortfall(center, first)
            if seconds and (site := self._site(center, first, seconds, random)):
                found.append(site)
                return TRAINING_SPACING_PX
            return short

        for _ in _walk(centers, shortfall):
            if found:
                yield found.pop()

    def failed_rule(self, centers: Centers) -> Rule:
        if not len(centers):
            return Rule.CENTER
        paired = [index for index in np.unique(centers[:, 2]).tolist() if self.partners(index)]
        if not paired:
            return Rule.OVERLAP

        def shortfall(center: Points, first: int) -> float:
            near, far = _spans(self.room(first), center)
            return max(np.maximum(near - high, low - far).min() for low, high in self.limits)

        shortfalls = _walk(centers[np.isin(centers[:, 2], paired)], shortfall)
        return Rule.DIFFERENT if any(short <= 0 for short in shortfalls) else Rule.SAME

    def _shortfall(self, center: Points, first: int) -> tuple[float, list[int]]:
        """How far the center must move at least, and the second objects that may work here."""
        if not (partners := self.partners(first)):
            return np.inf, []
        same = self._gaps(first, center)
        own = same.min(axis=1).max() - STEP_PX / 2
        if own > 0:
            return own, []
        # Boxes give a cheaper bound, which spares decoding most small or distant objects.
        to_low, to_high = self.layout.low[partners] - center, center - self.layout.high[partners] + 1
        nearest = np.hypot(*np.maximum(np.maximum(to_low, to_high), 0).T)
        farthest = np.hypot(*np.minimum(to_low, to_high).T)
        bounds = np.maximum(nearest - self.limits[0][1], self.limits[1][0] - farthest)
        for place in np.flatnonzero(bounds <= 0):
            different = self._gaps(partners[place], center)
            # Halfway between two matched distances, each is within half the allowed difference.
            unmatched = np.maximum(same, different).min(axis=1).max() - self.settings.match_px / 2
            bounds[place] = max(different.min(axis=1).max(), unmatched) - STEP_PX / 2
        return bounds.min(), [partners[place] for place in np.flatnonzero(bounds <= 0)]

    def _gaps(self, index: int, center: Points) -> Floats:
        """For each radius, how far the object's room stays from that circle, at least."""
        near, far = _spans(self.room(index), center)
        order = near.argsort()
        starts = np.append(near[order], np.inf)
        reached = np.append(-np.inf, np.maximum.accumulate(far[order]))
        after = starts.searchsorted(self.radii)
        gaps: Floats = np.minimum(self.radii - reached[after], starts[after] - self.radii)
        return np.maximum(gaps, 0)

    def _site(
        self, center: Points, first: int, seconds: list[int], random: np.random.Generator
    ) -> Site | None:
        """The exact check, pixel by pixel."""
        rings = [_ring(low, high).around(center) for low, high in self.limits]
        same = [ring.within(self.room(first)) for ring in rings]
        options = {}
        for second in seconds:
            pairs = [
                matched(own, ring.within(self.room(second)), self.settings.match_px)
                for own, ring in zip(same, rings, strict=True)
            ]
            if space := min(len(side.points) for pair in pairs for side in pair):
                options[second] = space, pairs
        if not options:
            return None
        spaces = np.array([space for space, _ in options.values()])
        second = int(random.choice(list(options), p=spaces / spaces.sum()))
        candidates = draw_candidates(
            self.layout, (first, second), center, options[second][1], self.settings, random
        )
        return Site((int(center[0]), int(center[1])), first, second, candidates)


def _walk(centers: Centers, shortfall: Callable[[Points, int], float]) -> Iterator[float]:
    """Measure centers in order, skipping those that an earlier shortfall rules out."""
    x, y, owner = centers.T
    while x.size:
        short = shortfall(np.array([x[0], y[0]]), int(owner[0]))
        yield short
        reach = max(short - 1e-6, 0.5)  # at least this center goes, whatever the rounding
        left: Mask = (owner != owner[0]) | ((x - x[0]) ** 2 + (y - y[0]) ** 2 >= reach**2)
        x, y, owner = x[left], y[left], owner[left]


def _spans(region: Region, center: Points) -> tuple[Floats, Floats]:
    """Each run's least and greatest distance from the center."""
    x, top, bottom = region.runs
    across, above, below = (x - center[0]) ** 2, top - center[1], center[1] - bottom
    near = np.maximum(np.maximum(above, below), 0)
    return np.sqrt(across + near**2), np.sqrt(across + np.minimum(above, below) ** 2)


@lru_cache(maxsize=16)
def _ring(low: float, high: float) -> Ring:
    """All offsets of a length from `low` to `high`, shortest first."""
    reach = int(high)
    x, y = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    distances = np.sqrt(x**2 + y**2)
    chosen = np.flatnonzero((distances >= low) & (distances <= high))
    chosen = chosen[distances[chosen].argsort(kind="stable")]
    return Ring(np.array([x[chosen], y[chosen]], np.int32).T, distances[chosen])
