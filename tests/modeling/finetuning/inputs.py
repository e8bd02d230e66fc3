"""Small image folders and quick runs, shared by the fine-tuning and cluster tests."""

import socket

import numpy as np
import pandas as pd
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from twodot.modeling.backbones import load_backbone
from twodot.settings.finetune import FinetuneSettings

CLASSES = {"n01440764": 0, "n02391049": 340, "n15075141": 999}  # tench, zebra, toilet tissue
QUICK = {"crop_px": 64, "batch_size": 4, "steps": 3, "precision": "float32"}


def quick(**changes):
    return FinetuneSettings(**QUICK | changes)


def write_images(folder, count, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        blocks = np.random.default_rng([seed, number]).integers(0, 256, (4, 5, 3), np.uint8)
        Image.fromarray(blocks).resize((100, 80), Image.NEAREST).save(folder / f"{number}.jpg")
    return folder


def write_imagenet(folder, per_class=3):
    for seed, name in enumerate(CLASSES):
        write_images(folder / "train" / name, per_class, seed)
        write_images(folder / "val" / name, 1, 10 + seed)
    return folder


def saved_model(folder, architecture):
    """A model's name for the command line, whose weights need no download."""
    path = folder / f"{architecture}.safetensors"
    save_file(load_backbone(architecture, random_weights=True).module.state_dict(), path)
    return f"{architecture}={path}"


def write_study(path, settings, cluster=""):
    values = settings.model_dump(exclude_unset=True, exclude_none=True)
    lines = "".join(f"{key} = {value!r}\n" for key, value in values.items())
    path.write_text(f"[finetune]\n{lines}[cluster]\n{cluster}", encoding="utf-8")
    return path


def weights(run):
    return load_file(run / "model.safetensors")


def curves(run):
    return pd.read_csv(run / "curves.csv")


def assert_same_training(run, reference, student):
    """Equal to within a thousandth of how far the weights have moved."""
    start = load_backbone(student).module.state_dict()
    ours, theirs = weights(run), weights(reference)
    moved, apart = (
        torch.cat([(theirs[name] - other[name]).flatten().float() for name in start]).norm()
        for other in (start, ours)
    )
    assert moved > 0.01
    assert apart < moved / 1000
    pd.testing.assert_frame_equal(curves(run), curves(reference), rtol=1e-4)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
