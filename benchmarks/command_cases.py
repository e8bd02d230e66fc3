"""What `benchmarks.commands` times, and the inputs that it makes for that."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.stimuli_place import repeat
from twodot import open_trial_set


@dataclass(frozen=True)
class Size:
    images: int
    people: int
    gaze_trials: int


SIZES = {"small": Size(14, 8, 28), "usual": Size(500, 72, 288), "tenfold": Size(5000, 720, 2880)}
TABLES = "pandas, pydantic"
REPORTS = f"{TABLES}, jinja2, matplotlib.figure"

# Each installation records with its own tests' stand-in, since an old one can't read new formats.
RECORD_GAZE = """
import random, shutil, sys
from pathlib import Path
from tests.experiment.virtual_lab import Act, VirtualLab
from tests.sets import make_set
from twodot.settings.experiment import ExperimentSettings
folder, total, jitter = Path(sys.argv[1]), int(sys.argv[2]), random.Random(0)
each = min(total, 288)
trials = make_set(folder / "set", main=each, practice=0)
act = Act(rt_s=0.85, gaze=lambda time: (jitter.gauss(0, 3), jitter.gauss(0, 3)))
for person in range(total // each):
    lab = VirtualLab(folder, acts=dict.fromkeys(range(1, each + 1), act))
    lab.run(trials, f"{person + 1:02}", ExperimentSettings(main_trials=each, practice_trials=0))
for edf in lab.out.rglob("*.edf"):
    shutil.copy(edf, edf.with_suffix(".asc"))
shutil.move(lab.out, folder / "recorded")
"""
DRAW_SCENES = """
import pathlib, twodot.stimuli
print(twodot.stimuli.draw_scenes(pathlib.Path("art"), n_images=24))
"""
# The first release has no segmenter, so both predict without one.
NO_SEGMENTER = '[difficulty]\ncues = ["grouping", "identity", "contrast", "geometry", "context"]\n'


@dataclass(frozen=True)
class Case:
    """Each runs in the folder that the ones before it have filled."""

    command: str
    call: str  # the same work from Python
    libraries: str
    inputs: str
    sizes: tuple[str, ...] = tuple(SIZES)
    in_release: bool = True

    @property
    def name(self) -> str:
        return self.command.split()[0]


def cases(size: Size) -> list[Case]:
    first, second = (f"{number:0{max(2, len(str(size.people)))}}" for number in (1, 2))
    return [
        Case(
            "fetch published --skip-missing",
            "stimuli.fetch_published(Path('published'), skip_missing=True)",
            f"{REPORTS}, requests",
            "published/images",
            ("usual",),
        ),
        Case(
            "place ../coco.json --images ../images --out set",
            "stimuli.place(Path('../coco.json'), images=Path('../images'), out=Path('set'))",
            f"{REPORTS}, pycocotools.mask, scipy.ndimage",
            "../coco.json set/images",
        ),
        Case(
            "check --dummy --unattended",
            "experiment.check_rig(Rig(), out=Path('rig-check'), dummy=True, unattended=True)",
            f"{REPORTS}, psychopy.visual",
            "",
            ("usual",),
        ),
        Case(
            f"simulate ../trials.xls --participants {size.people} --out data",
            "experiment.simulate(open_trial_set(Path('../trials.xls')), "
            f"participants={size.people}, out=Path('data'))",
            TABLES,
            "../trials.xls",
        ),
        Case("status data", "experiment.status(Path('data'))", TABLES, "data"),
        Case("gaze recorded", "experiment.convert_gaze(Path('recorded'))", REPORTS, "recorded"),
        Case(
            "analyze data --out behavior",
            "analysis.analyze([Path('data')], out=Path('behavior'))",
            f"{REPORTS}, scipy.special",
            "data",
        ),
        Case(
            "compare behavior ../noise.csv --out comparison",
            "analysis.compare(Path('behavior'), [Path('../noise.csv')], out=Path('comparison'))",
            f"{REPORTS}, scipy.special",
            "behavior/responses.csv ../noise.csv",
        ),
        Case(
            "power behavior --out power",
            "analysis.power(Path('behavior'), out=Path('power'))",
            f"{REPORTS}, scipy.special",
            "behavior/responses.csv",
        ),
        Case(
            "backup data --to drive",
            "experiment.back_up(Path('data'), Path('drive'))",
            TABLES,
            "data drive",
            in_release=False,
        ),
        Case(
            "restore again --backup drive",
            "experiment.restore(Path('again'), backup=Path('drive'))",
            TABLES,
            "drive again",
            in_release=False,
        ),
        Case(
            "merge data again --out all",
            "experiment.merge([Path('data'), Path('again')], out=Path('all'))",
            TABLES,
            "data again",
            in_release=False,
        ),
        Case(
            f"exclude data {first} --reason test",
            f"experiment.exclude(Path('data'), '{first}', reason='test')",
            TABLES,
            "data/participants.tsv",
        ),
        Case(
            f"withdraw data {second} --yes",
            f"experiment.withdraw(Path('data'), '{second}')",
            TABLES,
            "data/participants.tsv",
        ),
        Case(
            "model color --trials set --out models",
            "modeling.model(['color'], trials=open_trial_set(Path('set')), out=Path('models'))",
            f"{REPORTS}, torch",
            "set",
        ),
        Case(
            "predict fitted/resnet18 --trials set --out pool.csv",
            "modeling.predict(Path('fitted/resnet18'), trials=open_trial_set(Path('set')), "
            "out=Path('pool.csv'))",
            f"{TABLES}, timm",
            "set fitted",
            ("small", "usual"),
        ),
        Case(
            "select set/trials.csv --predictor probe_x --trials set --count 1 --out next",
            "modeling.select([Path('set/trials.csv')], predictors=['probe_x'], count=1, "
            "trials=open_trial_set(Path('set')), out=Path('next'))",
            TABLES,
            "set",
        ),
    ]


def write_inputs(data: Path, folder: Path, size: Size) -> None:
    repeat(data / "coco" / "instances.json", size.images, folder / "coco.json")
    (folder / "images").symlink_to((data / "coco" / "images").resolve())
    shutil.copy(data / "published" / "test_data_grouping.xls", folder / "trials.xls")
    noise = open_trial_set(folder / "trials.xls").trials[["trial"]]
    noise["prediction"] = np.random.default_rng(0).random(len(noise))
    noise.to_csv(folder / "noise.csv", index=False)


def published_files(data: Path) -> dict[str, Path]:
    """What a local server gives `fetch`."""
    folder = data / "published"
    photographs = {f"val2017/{path.name}": path for path in (folder / "images").iterdir()}
    return photographs | {path.name: path for path in folder.glob("*.xls")}
