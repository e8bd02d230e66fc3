import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import timm
from PIL import Image
from safetensors.torch import save_file
from torch import nn

from tests.modeling.behavior import make_behavior
from tests.sets import make_set
from twodot import modeling
from twodot.design import Design
from twodot.errors import TwodotError
from twodot.settings.difficulty import DifficultySettings
from twodot.settings.modeling import ModelingSettings

pytestmark = pytest.mark.slow

QUICK = ModelingSettings.model_validate(
    {"readout": {"folds": ["images"], "n_folds": 4, "n_seeds": 1}, "precision": "float32"}
)
SIZE = (430, 200)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A `color` model, fitted with a training set, to RTs that are slower for "different"."""
    folder = tmp_path_factory.mktemp("study")
    trials = make_set(folder / "set", main=12, size=SIZE)
    train = make_set(folder / "train", main=4, size=SIZE, first_id=101)
    make_behavior(folder / "behavior", trials.trials, participants=12)
    modeling.model(
        "color", trials=trials, train=train, behavior=folder / "behavior", out=folder / "models",
        settings=QUICK,
    )  # fmt: skip
    return folder / "models" / "color", trials, train


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return make_set(tmp_path_factory.mktemp("new") / "set", 2, 1, SIZE, first_id=51)


def test_it_predicts_a_new_set(study, new, cli, tmp_path):
    for _ in range(2):  # its own earlier table gives way
        status, said = cli("predict", study[0], "--trials", new.source, "--out", tmp_path / "p.csv")
        assert status == 0 and "Simulated data" in said
    table = pd.read_csv(tmp_path / "p.csv")
    assert table["trial"].tolist() == new.trials["trial"].tolist()
    assert set(table["fit"]) == {"all images"} and set(table["origin"]) == {"simulated"}
    same = new.trials["relation"] == "same"
    assert (table["p_same"] > 0.5).equals(same)
    assert table["prediction"][~same].min() > table["prediction"][same].max() + 30


def test_labels_and_masks_do_not_reach_a_prediction(study, new):
    blind = new.trials.assign(relation="same", distance="far", center_annotation="")
    blind = replace(new, trials=blind.assign(probe_annotation=""), mask_file=None)
    settings = QUICK.model_copy(update={"cache": False})
    known, unknown = (modeling.predict(study[0], trials=t, settings=settings) for t in (new, blind))
    pd.testing.assert_frame_equal(known, unknown)


def test_a_known_image_gets_its_out_of_fold_prediction_under_any_name(study):
    model, trials, train = study
    out_of_fold = pd.read_csv(model / "predictions.csv")["difficulty"].tolist()
    renamed = replace(trials, trials=trials.trials.assign(image="x" + trials.trials["image"]))
    for each in (trials, renamed):
        table = modeling.predict(model, trials=each)
        assert table["prediction"].tolist() == pytest.approx(out_of_fold, abs=0.01)
        assert table["fit"].nunique() == 4
    assert set(modeling.predict(model, trials=train)["fit"]) == {"without the training set"}


def test_a_photograph_under_two_ids_is_held_out_as_one(study, tmp_path):
    model, trials, _ = study
    twins = trials.trials.assign(file=trials.trials["image"].astype(int) % 6 + 1)
    twins = replace(trials, trials=twins.assign(file=twins["file"].astype(str) + ".png"))
    behavior = model.parents[1] / "behavior"
    settings = QUICK.model_copy(
        update={"readout": QUICK.readout.model_copy(update={"n_folds": 12})}
    )
    (folder,) = modeling.model(
        "color", trials=twins, behavior=behavior, out=tmp_path, settings=settings
    )
    fits = json.loads((folder / "difficulty.json").read_text(encoding="utf-8"))["fit_by_image"]
    assert all(fits[str(image)] == fits[str(image + 6)] for image in range(1, 7))


def test_all_versions_of_a_photograph_are_held_out_together_and_their_effect_is_learnt(tmp_path):
    levels = {"sharp": {}, "hazy": {"picture": "blurred"}}
    design = Design(
        distances_px={"a": 60, "b": 110, "c": 190}, factors={"view": {"levels": levels}}
    )
    trials = make_set(tmp_path / "set", main=8, size=SIZE, design=design)
    table, hazy = trials.trials, trials.trials["view"] == "hazy"
    behavior = make_behavior(tmp_path / "rts", table.assign(extra_ms=200 * hazy), design=design)
    (model,) = modeling.model(
        "color", trials=trials, behavior=behavior, out=tmp_path / "models", settings=QUICK
    )
    predicted = modeling.predict(model, trials=trials)
    assert (predicted.groupby("image")["fit"].nunique() == 1).all()
    assert predicted["prediction"][hazy].mean() > predicted["prediction"][~hazy].mean() + 100

    # Under a new id, the one picture that the model knows gives its other version away.
    with Image.open(file := trials.image_path("1-hazy.png")) as picture:
        picture.point(lambda value: value + 1).save(file)
    renamed = replace(trials, trials=table.assign(image="x" + table["image"]))
    assert modeling.predict(model, trials=renamed)["fit"].equals(predicted["fit"])

    coarse = DifficultySettings(map_step_px=64)
    sharp_ms, hazy_ms = (
        modeling.rt_map(model, name, trials=trials, difficulty=coarse)["prediction"].mean()
        for name in ("2", "2-same-a-hazy")
    )
    assert hazy_ms > sharp_ms + 50


def test_the_map_agrees_with_the_trials(study, new):
    settings = DifficultySettings(map_step_px=20)
    table = modeling.rt_map(study[0], "51", trials=new, difficulty=settings)
    assert len(table) == 21 * 10
    spots = table.iloc[[17, 90, 133, 209]]
    trials = new.trials[:4].assign(**{c: spots[c].to_numpy() for c in ("probe_x", "probe_y")})
    direct = modeling.predict(study[0], trials=replace(new, trials=trials))
    assert direct["prediction"].tolist() == pytest.approx(spots["prediction"].tolist(), abs=0.1)


@pytest.mark.parametrize("suffix", [".png", ".svg"])
def test_it_draws_the_map_of_any_picture(study, new, cli, tmp_path, suffix):
    out = tmp_path / f"map{suffix}"
    status, _ = cli(
        "predict", study[0], "--map", new.image_path("51.png"), "--center", 200, 98, "--out", out
    )
    assert status == 0
    belief = pd.read_csv(tmp_path / "map.csv").set_index(["probe_x", "probe_y"])["p_same"]
    assert belief[308, 100] > 0.5 > belief[124, 156]
    if suffix == ".svg":
        assert "Simulated data" in out.read_text(encoding="utf-8")
    else:
        with Image.open(out) as figure:
            assert np.asarray(figure).std() > 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out p.csv", "Say what to predict"),
        ("--trials SET --out p.xlsx", "ends in .csv"),
        ("--trials SET --out mine.csv", "is in use"),
        ("--trials SET --center 1 1 --out p.csv", "with --map"),
        ("--trials SET --map 51 --out p.csv", "must end in one of .png"),
        ("--trials SET --map 51 --out mine.png", "is in use"),
        ("--trials SET --map 51 --out photo.png", "is in use"),
        ("--trials SET --map 7 --out p.png", "such as 51"),
        ("--trials SET --map 51 --center 430 0 --out p.png", "lies outside"),
        ("--map mine.csv --out p.png", "can't be read as an image"),
    ],
)
def test_a_mistake_is_named_and_overwrites_nothing(
    study, new, cli, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    for name in ("mine.csv", "photo.png"):
        (tmp_path / name).write_bytes(b"mine")
    words = [new.source if word == "SET" else word for word in arguments.split()]
    status, said = cli("predict", study[0], *words)
    assert status == 2 and message in said
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"] * 2


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("difficulty.safetensors", lambda data: data[:-4] + b"oops", "damaged or another model's"),
        ("difficulty.json", lambda _: b"{}", "is damaged"),
        (
            "difficulty.json",
            lambda data: data.replace(b'"version": ', b'"version": 9'),
            "version 9",
        ),
        ("difficulty.json", lambda data: data.replace(b"fold 1", b"fold 0"), "doesn't describe"),
        ("difficulty.json", None, "holds no fitted predictor"),
    ],
)
def test_a_damaged_model_is_refused(study, new, tmp_path, name, damage, message):
    path = shutil.copytree(study[0], tmp_path / "model") / name
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(TwodotError, match=message):
        modeling.predict(path.parent, trials=new)


def test_the_folder_of_all_models_gets_a_hint(study, new):
    with pytest.raises(TwodotError, match=r"Name one, such as .*color"):
        modeling.predict(study[0].parent, trials=new)


def fit_small(study, backbone, out):
    model, trials, _ = study
    few = replace(trials, trials=trials.trials[:24])
    behavior = model.parents[1] / "behavior"
    options = {"settings": QUICK, "difficulty": DifficultySettings(cues=("grouping", "identity"))}
    return modeling.model(backbone, trials=few, behavior=behavior, out=out, **options)[0]


def test_real_weights_are_found_again_or_refused(study, new, tmp_path):
    state = timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict()
    save_file(state, weights := tmp_path / "weights.safetensors")
    model = fit_small(study, f"resnet18.a1_in1k={weights}", tmp_path / "models")
    before = modeling.predict(model, trials=new, settings=QUICK)
    assert (before["p_same"] > 0.5).equals(new.trials["relation"] == "same")

    state["conv1.weight"] *= 1.01
    save_file(state, weights)
    with pytest.raises(TwodotError, match="fitted with different weights"):
        modeling.predict(model, trials=new)
    weights.unlink()
    with pytest.raises(TwodotError, match="--backbone"):
        modeling.predict(model, trials=new)
    after = modeling.predict(model, trials=new, backbone="resnet18.a1_in1k", settings=QUICK)
    pd.testing.assert_frame_equal(before, after)


def test_a_users_module_must_be_given_again(study, new, tmp_path):
    backbone = modeling.Backbone(nn.AvgPool2d(16), "mine")
    model = fit_small(study, backbone, tmp_path)
    with pytest.raises(TwodotError, match="module from Python"):
        modeling.predict(model, trials=new)
    assert modeling.predict(model, trials=new, backbone=backbone)["prediction"].std() > 0
