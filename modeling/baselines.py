"""Two models without a network: colour affinity, and a growth cone on the true masks."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from torch import Tensor, nn
from torch.nn import functional

from twodot.console import progress
from twodot.formats.trialset import TrialSet
from twodot.geometry import IMAGE_PX_PER_DEG
from twodot.settings.modeling import GrowthConeSettings

from .backbones import Backbone

COLOR = "color"
GROWTH_CONE = "growth-cone"

_CELL_PX = 3  # the growth cone runs on a lattice this fine
_MOVES = ((0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (2, 1), (1, -2), (2, -1))


class ColorHistograms(nn.Module):
    """A 16 px patch's token is the root of its colour histogram, so a cosine is their overlap."""

    BINS = 5  # on each of three opponent axes
    AXES = ((1 / 3, 1 / 3, 1 / 3), (1.0, -1.0, 0.0), (0.5, 0.5, -1.0))

    def forward(self, pixels: Tensor) -> Tensor:
        """`pixels` are RGB around mid-grey, from −0.5 to 0.5."""
        colors = functional.avg_pool2d(pixels, 4)
        opponent = torch.einsum("ac,bchw->bahw", pixels.new_tensor(self.AXES), colors)
        position = (opponent + 0.5).clamp(0, 1) * (self.BINS - 1)
        bins = torch.arange(self.BINS, device=pixels.device).view(-1, 1, 1)
        shares = (1 - (position[:, :, None] - bins).abs()).clamp_min(0)  # of the two nearest bins
        joint = torch.einsum("bihw,bjhw,bkhw->bijkhw", *shares.unbind(1)).flatten(1, 3)
        return functional.avg_pool2d(joint, 4).sqrt()


def color_backbone() -> Backbone:
    return Backbone(ColorHistograms(), COLOR, mean=(0.5,) * 3, std=(1.0,) * 3)


def growth_cone(trials: TrialSet, settings: GrowthConeSettings) -> pd.Series:
    """Each trial's time in cone radii; NaN without a mask.

    A same-object trial ends when attention reaches the probe. A different-object trial can only
    end once attention has filled the object without meeting it.
    """
    times = pd.Series(np.nan, index=trials.trials.index)
    starts = trials.trials.groupby(["center_annotation", "center_x", "center_y"])
    for (annotation, x, y), rows in progress(starts, GROWTH_CONE, starts.ngroups):
        if (mask := trials.mask(annotation)) is None or not mask[::_CELL_PX, ::_CELL_PX].any():
            continue
        arrival = arrival_times(mask, (x, y), settings)
        at_probe = arrival[rows["probe_y"] // _CELL_PX, rows["probe_x"] // _CELL_PX]
        filled = arrival[mask[::_CELL_PX, ::_CELL_PX]].max()
        times[rows.index] = np.where(rows["relation"] == "same", at_probe, filled)
    return times


def arrival_times(
    mask: NDArray[np.bool_], start: tuple[int, int], settings: GrowthConeSettings
) -> NDArray[np.float64]:
    """The quickest way to each cell, at a speed of the widest disc that fits the object there.

    Gaps in the mask, as behind an occluder, are crossed at the smallest cone's speed.
    """
    cells = mask[::_CELL_PX, ::_CELL_PX]
    radius_px = ndimage.distance_transform_edt(np.pad(cells, 1), sampling=_CELL_PX)[1:-1, 1:-1]
    limits_px = np.multiply([settings.min_radius_deg, settings.max_radius_deg], IMAGE_PX_PER_DEG)
    slowness = _CELL_PX / radius_px.clip(*limits_px).ravel()
    nodes = np.arange(cells.size).reshape(cells.shape)
    height, width = cells.shape
    tails, heads, costs = [], [], []
    for down, right in _MOVES:
        tail = nodes[: height - down, max(0, -right) : width - max(0, right)].ravel()
        head = tail + down * width + right
        tails.append(tail)
        heads.append(head)
        costs.append(np.hypot(down, right) * (slowness[tail] + slowness[head]) / 2)
    edges = np.concatenate(costs), (np.concatenate(tails), np.concatenate(heads))
    graph = sparse.csr_array(edges, shape=(cells.size, cells.size))
    source = nodes[start[1] // _CELL_PX, start[0] // _CELL_PX]
    times: NDArray[np.float64] = dijkstra(graph, directed=False, indices=source)
    return times.reshape(cells.shape)
