"""A behaviour folder of made-up RTs, for tests and benchmarks that need no analysis."""

import numpy as np
import pandas as pd

from twodot.formats import behavior
from twodot.formats.manifest import Manifest, output_folder
from twodot.tables import write_table


def make_behavior(folder, table, participants=3):
    """Different-object trials take 100 ms longer."""
    random = np.random.default_rng(0)
    design = table[list(behavior.TRIAL_COLUMNS)]
    responses = pd.concat([design.assign(participant=f"{n:02}") for n in range(participants)])
    slow = responses["relation"] == "different"
    responses["rt_ms"] = (800 + 100 * slow + random.normal(0, 30, len(slow))).round()
    manifest = Manifest(kind=behavior.KIND, origin="simulated")
    with output_folder(folder, manifest, replace=False) as stage:
        write_table(stage / behavior.RESPONSES, responses.assign(excluded=""))
        dots = table[["trial", "center_x", "center_y", "probe_x", "probe_y"]]
        write_table(stage / behavior.TRIAL_MEANS, dots)
    return folder
