"""Is the power that `twodot power` plans the power of the mixed model that `analyze` fits?

    python -m benchmarks.comparison_power [--studies 2000]

A large simulated pilot plans a study of 16 participants and 64 images. New studies of that size,
from the same truth, then go to the mixed model.
"""

import argparse
from dataclasses import replace

import numpy as np

from tests.analysis.comparison.studies import TYPICAL, simulate
from twodot.analysis.planning.population import Population
from twodot.analysis.planning.run import try_size
from twodot.analysis.responses import complete
from twodot.analysis.statistics.ceiling import noise_ceiling, one_thread
from twodot.analysis.statistics.mixed.models import Models
from twodot.console import progress
from twodot.design import Design
from twodot.settings.comparison import ComparisonSettings, PowerSettings

SIZE = (16, 64)
TESTED = ("relation", "distance", "interaction")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    n_studies = parser.parse_args().studies
    pilot = Population.of(simulate(10**6, 120, 400)[0])
    # The true effects, since a pilot's own are off by chance.
    pilot = replace(pilot, means=np.log(850) + np.array(TYPICAL.conditions))
    planned, null = (
        try_size(
            pilot, *SIZE, ComparisonSettings(power=PowerSettings(studies=2000, effect_scale=s))
        )
        for s in (1, 0)
    )
    found = []
    for seed in progress(range(n_studies), "Mixed models"):
        responses = simulate(seed, *SIZE)[0]
        fit = Models.of(complete(responses.assign(outcome="correct")), Design()).of_rt()
        rejected = [fit[effect]["p"] < 0.05 for effect in TESTED]
        found.append([*rejected, noise_ceiling(responses, splits=10).split_half])
    print(f"{'Simulated':12}{'planned':>8}{f'in {n_studies} new studies':>22}")
    for name, mean in zip([*TESTED, "ceiling"], np.mean(found, axis=0), strict=True):
        print(f"{name:12}{planned[name]:8.2f}{mean:22.2f}")
    print("Planned power with no true effect:", *(f"{null[effect]:.1%}" for effect in TESTED))


if __name__ == "__main__":
    with one_thread():
        main()
