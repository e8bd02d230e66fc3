"""Peak memory of `twodot model` with a ViT-B and all its layers, on Linux.

    python -m benchmarks.modeling_memory N_IMAGES

The images are noise and the RTs are made up. What is kept of an image doesn't depend on its size,
so to save hours only every 100th is 640 × 640 px and the rest are 56 × 56 px. Each fold has one
seed, since seeds run one after another.
"""

import os
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from pycocotools import mask as rle

from tests.modeling.behavior import make_behavior
from twodot.conditions import CELLS, trial_id
from twodot.files import write_json
from twodot.formats.manifest import Manifest
from twodot.formats.trialset import KIND, TrialSet
from twodot.modeling import model
from twodot.settings.modeling import ModelingSettings


def noise_set(folder: Path, n_images: int) -> TrialSet:
    random, rows, masks = np.random.default_rng(0), [], []
    for number in range(n_images):
        side, name = (640 if number % 100 == 0 else 56), str(number)
        pixels = random.integers(0, 256, (side, side, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"{name}.png")
        inside = np.zeros((side, side), np.uint8, order="F")
        inside[: side * 3 // 4] = 1
        mask = {"size": [side, side], "counts": rle.encode(inside)["counts"].decode()}
        masks.append({"id": number, "image_id": number, "segmentation": mask})
        for relation, distance in CELLS:
            rows.append(
                {
                    "trial": trial_id(name, relation, distance),
                    "image": name,
                    "file": f"{name}.png",
                    "phase": "main",
                    "relation": relation,
                    "distance": distance,
                    **dict.fromkeys(("width_px", "height_px"), side),
                    **dict.fromkeys(("center_x", "center_y"), side // 2),
                    "probe_x": side // 3 if distance == "close" else 5,
                    "probe_y": side // 4 if relation == "same" else side - 5,
                    "center_annotation": name,
                    "probe_annotation": "",
                }
            )
    write_json(folder / "masks.json", {"annotations": masks})
    manifest = Manifest(kind=KIND, synthetic_images=True)
    return TrialSet(folder, manifest, pd.DataFrame(rows), folder, folder / "masks.json")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["TWODOT_CACHE"] = str(folder / "cache")
        trials = noise_set(folder, int(sys.argv[1]))
        model(
            "dinov2",
            trials=trials,
            behavior=make_behavior(folder / "behavior", trials.trials),
            out=folder / "models",
            settings=ModelingSettings(readout={"n_seeds": 1}),
        )
    peak_bytes = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"Peak resident memory: {peak_bytes / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
