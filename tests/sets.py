"""A small trial set for tests that shouldn't depend on placement."""

import numpy as np
import pandas as pd
from PIL import Image
from pycocotools import mask as rle

from twodot.conditions import CELLS, trial_id
from twodot.files import write_json
from twodot.formats import trialset
from twodot.formats.manifest import Manifest, output_folder
from twodot.tables import write_table


def make_set(folder, main=8, practice=0, size=(451, 301), first_id=1):
    """Two textured bars an image: the center dot's, and one below it."""
    width, height = size
    x, y = width // 2 + 3, height // 2 - 2
    probes = dict(zip(CELLS, [(102, 0), (-204, 0), (-82, 61), (195, 61)], strict=True))
    rows, annotations = [], []
    manifest = Manifest(kind=trialset.KIND, synthetic_images=True)
    with output_folder(folder, manifest, replace=False) as stage:
        (stage / trialset.IMAGES).mkdir()
        for number in range(first_id, first_id + main + practice):
            random = np.random.default_rng(number)
            pixels = random.integers(60, 100, (height, width, 3), np.uint8)
            for part, top in enumerate([y - 30, y + 30]):
                inside = np.zeros((height, width), np.uint8, order="F")
                inside[top : top + 60, 5:-5] = 1
                pixels[inside == 1] += random.integers(0, 150, 3, np.uint8)
                mask = {"size": [height, width], "counts": rle.encode(inside)["counts"].decode()}
                annotations.append(
                    {"id": 2 * number + part, "image_id": number, "segmentation": mask}
                )
            Image.fromarray(pixels).save(
                stage / trialset.IMAGES / f"{number}.png", compress_level=1
            )
            for (relation, distance), (dx, dy) in probes.items():
                rows.append(
                    {
                        "trial": trial_id(str(number), relation, distance),
                        "image": str(number),
                        "file": f"{number}.png",
                        "phase": "main" if number < first_id + main else "practice",
                        "relation": relation,
                        "distance": distance,
                        "width_px": width,
                        "height_px": height,
                        "center_x": x,
                        "center_y": y,
                        "probe_x": x + dx,
                        "probe_y": y + dy,
                        "center_annotation": str(2 * number),
                        "probe_annotation": str(2 * number + (relation == "different")),
                    }
                )
        write_table(stage / trialset.TRIALS, pd.DataFrame(rows))
        write_json(stage / trialset.MASKS, {"annotations": annotations})
    return trialset.open_trial_set(folder)
