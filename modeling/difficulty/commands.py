"""The `predict` and `select` commands."""

from pathlib import Path
from typing import Literal

import twodot
from twodot import modeling
from twodot.errors import TwodotError


def predict(
    model: Path,
    /,
    *,
    out: Path,
    trials: Path | None = None,
    map: str | None = None,
    center: tuple[int, int] | None = None,
    images: Path | None = None,
    annotations: Path | None = None,
    skip_missing: bool = False,
    backbone: str | None = None,
    device: str | None = None,
    study: Path | None = None,
) -> None:
    """Predict the RT of new trials, or map it over all probe positions on one image.

    The predictor sees only the photograph and the two dots. An image from the model's training data
    is predicted by a fit that left it out.

    Parameters
    ----------
    model
        A model's folder, from `twodot model` with --behavior, such as models/dinov2.
    out
        The table to write (.csv). With --map, the figure (.png, .svg or .pdf); its values go
        beside it as a .csv.
    trials
        A trial set's folder, or the authors' trial table.
    map
        Draw the RT map of this image instead: its id in the set, a trial's id for the version
        that it shows, or any picture's file.
    center
        The map's center dot, as X Y from the top left. By default it is the set's, or the
        picture's middle.
    images
        The folder of the images, for the authors' table.
    annotations
        COCO's instances file, for the authors' table. The prediction doesn't use it.
    skip_missing
        Go on without the trials whose images are missing.
    backbone
        Where the model's weights are now, if they have moved: NAME=FILE, or a run's folder.
    device
        auto, cpu, cuda, cuda:N or mps.
    study
        A study.toml, whose modeling and difficulty sections hold the settings.
    """
    settings = twodot.load_study(study)
    on_device = settings.modeling.model_copy(update={"device": device} if device else {})
    trial_set = None
    if trials:
        trial_set = twodot.open_trial_set(trials, images=images, annotations=annotations)
    if map is not None:
        modeling.rt_map(
            model,
            map,
            trials=trial_set,
            center=center,
            out=out,
            backbone=backbone,
            settings=on_device,
            difficulty=settings.difficulty,
        )
    elif center:
        raise TwodotError("--center places the dot of a map. Name its image with --map.")
    elif trial_set is None:
        raise TwodotError("Say what to predict: a set with --trials, or one image with --map.")
    else:
        modeling.predict(
            model,
            trials=trial_set,
            out=out,
            backbone=backbone,
            skip_missing=skip_missing,
            settings=on_device,
            difficulty=settings.difficulty,
        )


def select(
    predictions: Path,
    /,
    *more: Path,
    trials: Path,
    out: Path,
    count: int | None = None,
    by: Literal["hardest", "easiest", "extremes", "disagreement"] | None = None,
    predictor: tuple[str, ...] = (),
    images: Path | None = None,
    annotations: Path | None = None,
    skip_missing: bool = False,
    study: Path | None = None,
) -> None:
    """Make a new set of the images predicted to be hard or easy, or on which models disagree.

    An image keeps all its trials, and the practice images stay, so the new set is ready to run.

    Parameters
    ----------
    predictions
        A table from `twodot predict`, any table with trial and prediction, or a model's folder.
    more
        Further models' predictions.
    trials
        The set to choose from, or the authors' trial table.
    out
        A new folder for the chosen set.
    count
        How many main images to choose. By default, the study's placement.main_images.
    by
        With extremes, half are the hardest and half the easiest. By default it is hardest for
        one model, and disagreement for more.
    predictor
        The column to read, once for all models or once for each. By default it is prediction in
        a table, and difficulty in a model's folder.
    images
        The folder of the images, for the authors' table.
    annotations
        COCO's instances file, for the masks of the authors' table.
    skip_missing
        Choose among the images that are there.
    study
        A study.toml. Its factors that vary by image get equal numbers of images.
    """
    settings = twodot.load_study(study)
    modeling.select(
        [predictions, *more],
        trials=twodot.open_trial_set(trials, images=images, annotations=annotations),
        out=out,
        count=settings.placement.main_images if count is None else count,
        by=by,
        predictors=predictor,
        skip_missing=skip_missing,
        design=settings.design,
    )
