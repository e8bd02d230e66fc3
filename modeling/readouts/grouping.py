"""The grouping readout: do a trial's two tokens lie on one object?"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from twodot.console import progress
from twodot.settings.modeling import GroupingSettings

from .network import adam_epochs, new_network


def probability_of_same(
    train_tokens: NDArray[np.float32],
    train_is_same: NDArray[np.bool_],
    test_tokens: NDArray[np.float32],
    settings: GroupingSettings,
    *,
    seed: int = 0,
    device: torch.device | str = "cpu",
) -> NDArray[np.float32]:
    """Train for the full schedule, and give the last epoch's answers on the test trials."""
    inputs = torch.from_numpy(train_tokens).to(device)
    labels = torch.tensor(train_is_same, dtype=torch.long, device=device)
    network = new_network(inputs.shape[1], 2, seed).to(device)
    epochs = adam_epochs(network, inputs, labels, cross_entropy, settings, seed)
    for _ in progress(epochs, "Grouping readout", settings.epochs):
        pass
    with torch.no_grad():
        logits = network(torch.from_numpy(test_tokens).to(device))
    probabilities: NDArray[np.float32] = logits.softmax(1)[:, 1].cpu().numpy()
    return probabilities
