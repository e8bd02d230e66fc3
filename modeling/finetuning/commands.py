"""The `finetune` command."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

import twodot
from twodot import modeling

Count = Annotated[int | None, Parameter(validator=validators.Number(gte=1))]


def finetune(
    student: str,
    /,
    *,
    data: Path,
    out: Path,
    teacher: str = "dinov3",
    steps: Count = None,
    batch_size: Count = None,
    alignment: Literal["gram", "class_token", "none"] | None = None,
    ignore_labels: bool = False,
    device: str = "auto",
    slurm: bool = False,
    study: Path | None = None,
) -> None:
    """Train a model's last block so that its Gram matrix matches a teacher's.

    The same command resumes a run that was stopped, and runs under torchrun on many GPUs.

    Parameters
    ----------
    student
        The model that learns: a short name such as in1k, a timm name, NAME=FILE, or an earlier run.
    data
        A folder of images. Those in class folders, named as in ImageNet, add cross-entropy.
        If it holds train and val, then val measures top-1 accuracy.
    out
        The run's folder, which `twodot model` takes as a model's name.
    teacher
        The frozen model, named in the same ways.
    steps
        The number of updates. Without it, one epoch.
    batch_size
        Images per update, over all processes. Without it, 256 on a GPU and 8 on a CPU.
    alignment
        The term added to cross-entropy: gram (the default), or a control.
    ignore_labels
        Train on the alignment term alone, whatever the folders are called.
    device
        auto, cpu, cuda, cuda:N or mps.
    slurm
        Check the inputs here, then queue the run as the study file's cluster section says.
    study
        A study.toml, whose finetune section holds the rest of the recipe.
    """
    settings = twodot.load_study(study)
    given = {"steps": steps, "batch_size": batch_size, "alignment": alignment}
    modeling.finetune(
        student,
        teacher=teacher,
        data=data,
        out=out,
        ignore_labels=ignore_labels,
        device=device,
        settings=settings.finetune.model_copy(
            update={name: value for name, value in given.items() if value is not None}
        ),
        cluster=settings.cluster if slurm else None,
    )
