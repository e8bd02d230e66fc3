"""The paper, from its public data: behaviour, models and their comparison, in one report."""

import base64
import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from . import __version__, analysis, extras, modeling, paper, stimuli
from .console import say, warn
from .errors import TwodotError, WeightsUnavailableError, name_some
from .files import plain, read_json, sha256, write_json
from .formats.behavior import RESPONSES, RESULTS
from .formats.manifest import MANIFEST, Manifest, check_output
from .formats.predictions import METRICS, READOUT, TRIAL_FOLDS
from .formats.trialset import TrialSet, open_trial_set
from .report import write_page
from .settings import Study, load_settings
from .settings.modeling import Preset

KIND = "reproduction"
REPORT = "report.html"
TABLE = "test_data_grouping_with_all_beh.xls"
PAPERS_MODELS = tuple(model.short_name for model in paper.MODELS)


@dataclass
class Reproduction:
    report: Path
    models: dict[str, Path] = field(default_factory=dict)  # name -> its folder
    unavailable: dict[str, str] = field(default_factory=dict)  # name -> why


class _Steps:
    """Runs each step once. The folder's manifest records what went into those that are done."""

    def __init__(self, out: Path) -> None:
        check_output(out, KIND, replace=True)
        earlier = read_json(out / MANIFEST)["details"] if (out / MANIFEST).is_file() else {}
        self.out, self.manifest = out, Manifest(kind=KIND, details=earlier)
        self.manifest.write(out)

    def run(self, name: str, inputs: object, work: Callable[[], Path]) -> Path:
        """The folder that `work` makes, unless it stands as it was made from these inputs."""
        key = hashlib.sha256(json.dumps(plain([__version__, inputs])).encode()).hexdigest()
        if (done := self.manifest.details.get(name)) and done["inputs"] == key:
            made = self.out / str(done["folder"]) / MANIFEST
            if made.is_file() and sha256(made) == done["manifest"]:
                say(f"{name}: already done.")
                return made.parent
        say(f"{name}:")
        folder = work()
        self.manifest.details[name] = {
            "inputs": key,
            "folder": folder.relative_to(self.out).as_posix(),
            "manifest": sha256(folder / MANIFEST),
        }
        self.manifest.write(self.out)
        return folder


def reproduce_paper(
    out: Path,
    *,
    models: Sequence[str] = PAPERS_MODELS,
    preset: Preset = "paper",
    train: TrialSet | None = None,
    grouping: bool = False,
    images: Path | None = None,
    annotations: Path | None = None,
    skip_missing: bool = False,
    study: Study | None = None,
) -> Reproduction:
    """Fetch the published study, analyse it, and score `models`. A second call resumes.

    `preset` is the models'; responses are always cleaned as in the paper. The grouping readout
    learns from `train` or, with `grouping`, from trials placed on COCO's train2017.
    """
    extras.require("analysis")
    if train and grouping:
        raise TwodotError("--train and --grouping both name a training set. Give one of them.")
    study, steps, result = study or Study(), _Steps(out), Reproduction(out / REPORT)
    names = list(dict.fromkeys(models))
    if names and not extras.is_installed("modeling"):
        warn(why := f"The 'modeling' extra is not installed. {extras.install_hint('modeling')}")
        result.unavailable, names = dict.fromkeys(names, why), []

    say("Published data:")
    trials = stimuli.fetch_published(
        out / "set",
        masks=bool(names),
        annotations=annotations,
        images=images,
        skip_missing=skip_missing,
    )
    shown = [trials.fingerprint, trials.mask_file and sha256(trials.mask_file)]

    def analyze() -> Path:
        table, folder = trials.source / TABLE, out / "behavior"
        analysis.analyze(
            [table], out=folder, preset="paper", trials=trials, settings=study.analysis
        )
        return folder

    behavior = steps.run("Behaviour", [shown, _chosen(study, "analysis")], analyze)
    if grouping and names:
        train = _training_set(out / "train", trials, study)
    chosen = _chosen(study, "modeling", "difficulty")
    inputs = [shown, sha256(behavior / RESPONSES), train and train.fingerprint, preset, chosen]
    for name in names:

        def evaluate(name: str = name) -> Path:
            return modeling.model(
                [name],
                trials=trials,
                out=out / "models",
                behavior=behavior,
                train=train,
                preset=preset,
                settings=study.modeling,
                difficulty=study.difficulty,
            )[0]

        try:
            result.models[name] = steps.run(f"Model {name}", [inputs, _local(name)], evaluate)
        except WeightsUnavailableError as error:
            warn(str(error))
            result.unavailable[name] = str(error)
    if result.models:
        say("Comparison:")
        folders = list(result.models.values())
        analysis.compare(behavior, folders, out=out / "comparison", settings=study.comparison)
    _write_report(result, steps.manifest, trials, train, preset, study)
    return result


def _chosen(study: Study, *sections: str) -> dict[str, Any]:
    """The settings that the user wrote, which alone overrule a preset."""
    return study.model_dump(mode="json", include=set(sections), exclude_unset=True)


def _local(name: str) -> list[str]:
    """Hashes of a checkpoint's or a run's weights, which can change under one name."""
    path = Path(name.partition("=")[2] or name).expanduser()
    files = [path] if path.is_file() else sorted(path.glob("*.safetensors"))
    return [sha256(file) for file in files]


def _training_set(folder: Path, test: TrialSet, study: Study) -> TrialSet:
    if (folder / MANIFEST).is_file():
        return open_trial_set(folder)
    say("Training trials:")
    coco = stimuli.fetch_coco("train")
    return stimuli.place(
        coco.annotations,
        images=coco.images,
        out=folder,
        training=True,
        settings=study.placement,
        exclude=[test],
    )


def _write_report(
    result: Reproduction,
    manifest: Manifest,
    trials: TrialSet,
    train: TrialSet | None,
    preset: Preset,
    study: Study,
) -> None:
    out = result.report.parent
    behavior = read_json(out / "behavior" / RESULTS)
    # With no model now, an earlier run's comparison is not this run's.
    comparison = read_json(out / "comparison" / RESULTS) if result.models else None
    scores = {(s["model"], s["predictor"]): s for s in comparison["models"]} if comparison else {}
    quoted = {model.timm_name: model for model in paper.MODELS}
    rows = []
    for folder in result.models.values():
        metrics = read_json(folder / METRICS)
        if metrics["random_weights"]:
            continue
        theirs = None if metrics["finetuned_from"] else quoted.get(metrics["backbone"])
        rows.append(
            {
                "name": metrics["name"],
                "folder": folder.relative_to(out).as_posix(),
                "quoted": theirs and theirs._asdict(),
                "grouping_accuracy": metrics["grouping_accuracy"],
                "object_auc": metrics["object_auc"],
                "trial_folds": scores.get((metrics["name"], READOUT + TRIAL_FOLDS)),
                "image_folds": scores.get((metrics["name"], READOUT)),
            }
        )
    results = {
        "format_version": manifest.format_version,
        "preset": preset,
        "changed_settings": _chosen(study, "analysis", "modeling", "difficulty", "comparison"),
        "n_trials_with_images": len(trials.trials),
        "n_training_trials": len(train.trials) if train else 0,
        "models": rows,
        "unavailable": result.unavailable,
    }
    write_json(out / RESULTS, results)
    figures = {"means": out / "behavior/figures/condition_means.svg"}
    for name in ("ranking", "condition_means", "object_roc", "auc_against_score") * bool(scores):
        figures[name] = out / f"comparison/figures/{name}.svg"
    run = {row["quoted"]["timm_name"] for row in rows if row["quoted"]}
    write_page(
        result.report,
        "twodot",
        "reproduction.html",
        manifest,
        results=results,
        behavior=behavior,
        comparison=comparison,
        paper=paper,
        not_run=[model for model in paper.MODELS if model.timm_name not in run],
        figures={
            name: base64.b64encode(path.read_bytes()).decode()
            for name, path in figures.items()
            if path.is_file()
        },
    )


def reproduce(
    out: Path = Path("reproduction"),
    /,
    *,
    models: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = PAPERS_MODELS,
    fast: bool = False,
    grouping: bool = False,
    train: Path | None = None,
    images: Path | None = None,
    annotations: Path | None = None,
    skip_missing: bool = False,
    study: Path | None = None,
) -> None:
    """Fetch the paper's public data, analyse it, score the models, and write one report.

    It downloads the authors' tables, 255 photographs, COCO's annotations (253 MB) and the models'
    weights. Run it again to resume, or to try the models whose weights couldn't be had.

    Parameters
    ----------
    out
        The folder for every step's results and for report.html.
    models
        Any names that `twodot model` takes.
    fast
        Train the readouts by the standard preset, not by the paper's much slower recipe.
    grouping
        Measure grouping accuracy too. This downloads COCO's train2017 (19 GB).
    train
        A training set of your own for the grouping readout, in place of --grouping.
    images
        A folder that already holds COCO's val2017 photographs.
    annotations
        Your copy of instances_val2017.json.
    skip_missing
        Go on without the photographs that can't be had.
    study
        A study.toml.
    """
    result = reproduce_paper(
        out,
        models=models,
        preset="standard" if fast else "paper",
        train=open_trial_set(train) if train else None,
        grouping=grouping,
        images=images,
        annotations=annotations,
        skip_missing=skip_missing,
        study=load_settings(study, Study),
    )
    if missing := result.unavailable:
        asked = len(missing) + len(result.models)
        say(f"Could not get {len(missing)} of {asked} models: {name_some(missing, 20)}.")
    say(f"Report: {result.report}")
