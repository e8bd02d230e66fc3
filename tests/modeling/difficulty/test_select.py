import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sets import make_set
from twodot import modeling
from twodot.design import Design
from twodot.formats.manifest import Manifest
from twodot.formats.trialset import open_trial_set
from twodot.modeling.difficulty.selecting.choice import choose_images


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool") / "set"
    made = make_set(folder, main=8, practice=2, size=(430, 200))
    credits = pd.DataFrame({"image": range(1, 11), "license": "CC BY"})
    credits.to_csv(folder / "images.csv", index=False)
    return made


@pytest.fixture
def table(pool):
    """Image 1 is the easiest, and image 8 the hardest."""
    main = pool.phase("main")
    return main[["trial", "probe_x"]].assign(prediction=700.5 + 10 * np.arange(len(main)))


def run(cli, pool, folder, tables, *options):
    paths = [folder / f"{number}.csv" for number in range(len(tables))]
    for path, each in zip(paths, tables, strict=True):
        each.to_csv(path, index=False)
    return cli("select", *paths, "--trials", pool.source, "--out", folder / "next", *options)


def main_images(folder):
    return sorted(map(int, open_trial_set(folder).phase("main")["image"].unique()))


@pytest.mark.parametrize(
    ("options", "expected"),
    [((), [6, 7, 8]), (("--by", "easiest"), [1, 2, 3]), (("--by", "extremes"), [1, 7, 8])],
)
def test_it_chooses_by_difficulty(cli, pool, table, tmp_path, options, expected):
    assert run(cli, pool, tmp_path, [table[::-1]], "--count", 3, *options)[0] == 0
    assert main_images(tmp_path / "next") == expected


def test_it_chooses_where_two_models_disagree_whatever_their_units(cli, pool, table, tmp_path):
    other = table["prediction"].to_numpy().reshape(8, 4)[[0, 5, 2, 3, 4, 1, 6, 7]].ravel()
    _, said = run(
        cli, pool, tmp_path, [table, table.assign(prediction=np.log(other))], "--count", 2
    )
    assert main_images(tmp_path / "next") == [2, 6]
    record = open_trial_set(tmp_path / "next").manifest.details["selection"]
    name = "rho of model_1 with model_2"
    assert record["chosen"][name] < 0 < record["pool"][name] and name in said


def test_the_new_set_is_whole_and_runs(cli, pool, table, tmp_path):
    run(cli, pool, tmp_path, [table], "--count", 4)
    chosen = open_trial_set(tmp_path / "next")
    kept = pool.trials[pool.trials["image"].astype(int) > 4].reset_index(drop=True)
    pd.testing.assert_frame_equal(chosen.trials, kept)
    assert chosen.manifest.synthetic_images and len(chosen.segmentations) == 12
    assert np.array_equal(chosen.mask("16"), pool.mask("16"))
    assert chosen.load_image("8") == pool.load_image("8")
    assert pd.read_csv(chosen.source / "images.csv")["image"].tolist() == list(range(5, 11))
    assert (
        pd.read_csv(chosen.source / "selection.csv")["chosen"].tolist() == [True] * 4 + [False] * 4
    )
    assert cli("simulate", chosen.source, "--participants", 1, "--out", tmp_path / "data")[0] == 0


def test_an_image_keeps_all_its_versions_and_kinds_of_image_take_turns(tmp_path):
    factors = {
        "orientation": {"levels": {"upright": {}, "inverted": {"picture": "inverted"}}},
        "kind": {"varies": "image", "levels": {"animal": {}, "vehicle": {}}},
    }
    design = Design(distances_px={"only": 102}, factors=factors)
    pool = make_set(tmp_path / "pool", main=8, size=(430, 200), design=design)
    hardness = pool.trials["image"].astype(int) + 100 * (pool.trials["kind"] == "animal")
    pool.trials[["trial"]].assign(prediction=hardness).to_csv(tmp_path / "p.csv", index=False)
    chosen = modeling.select(
        [tmp_path / "p.csv"], trials=pool, out=tmp_path / "next", count=4, design=design
    )
    kept = pool.trials[pool.trials["image"].astype(int) > 4].reset_index(drop=True)
    pd.testing.assert_frame_equal(chosen.for_design(design).trials, kept)
    assert chosen.load_image("7-inverted.png") == pool.load_image("7-inverted.png")
    assert chosen.design == pool.design


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_choice(pool, table, tmp_path):
    saved = table.assign(trial=table["trial"].str.upper()).rename(columns=str.title)
    text = "My model\n\n" + pd.concat([saved, saved[:2]]).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "p.csv").write_text(text, encoding="utf-16")
    modeling.select([tmp_path / "p.csv"], trials=pool, out=tmp_path / "next", count=2)
    assert main_images(tmp_path / "next") == [7, 8]


def test_it_reads_a_models_folder_and_passes_on_its_caveats(cli, pool, table, tmp_path):
    Manifest(kind="predictions", origin="simulated").write(model := tmp_path / "model")
    (model / "metrics.json").write_text(json.dumps({"name": "model"}), encoding="utf-8")
    columns = {"trial": table["trial"], "difficulty": table["prediction"]}
    predictions = pd.DataFrame(columns | {"spread": -table["prediction"]})
    predictions.to_csv(model / "predictions.csv", index=False)
    pool.trials.to_csv(model / "dots.csv", index=False)
    for options, expected in ([], [8]), (["--predictor", "spread"], [1]):
        out = tmp_path / f"next{expected[0]}"
        _, said = cli(
            "select", model, "--trials", pool.source, "--out", out, "--count", 1, *options
        )
        assert main_images(out) == expected and "simulated responses" in said


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        (lambda t: [t], ["--count", 9], "has 8 main images"),
        (lambda t: [t], ["--count", 0], "can't be 0"),
        (lambda t: [t], ["--count", 2, "--by", "disagreement"], "2 or more models"),
        (lambda t: [t], ["--count", 2, "--predictor", "rt"], "has no column 'rt'"),
        (lambda t: [t, t], ["--count", 2], "rank all trials alike"),
        (lambda t: [t[1:]], ["--count", 2], "1-same-close"),
        (lambda t: [t[:0]], ["--count", 2], "32 of the 32"),
        (lambda t: [t.assign(prediction=1)], ["--count", 2], "the same value for all"),
        (lambda t: [t.assign(probe_x=5)], ["--count", 2], "have different dots"),
        (lambda t: [pd.concat([t, t.assign(prediction=1)])], ["--count", 2], "row 34"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(
    cli, pool, table, tmp_path, tables, options, message
):
    status, said = run(cli, pool, tmp_path, tables(table), *options)
    assert status == 2 and message in said
    assert not (tmp_path / "next").exists()


def test_an_earlier_set_is_never_replaced(cli, pool, table, tmp_path):
    run(cli, pool, tmp_path, [table], "--count", 1)
    assert run(cli, pool, tmp_path, [table], "--count", 2)[0] == 2
    assert main_images(tmp_path / "next") == [8]


@given(
    st.lists(st.integers(0, 5), min_size=24, max_size=24),
    st.integers(1, 6),
    st.sampled_from(["hardest", "easiest", "extremes", "disagreement"]),
)
def test_the_choice_has_the_size_asked_for_in_any_row_order(numbers, count, by):
    values = pd.DataFrame(np.reshape(numbers, (12, 2)))
    images = pd.Series(list("aabbccddeeff"))
    chosen = choose_images(values, images, count, by)["chosen"]
    assert chosen.sum() == count
    assert chosen.equals(choose_images(values[::-1], images[::-1], count, by)["chosen"])


def test_it_chooses_from_the_authors_table(shared_data, tmp_path):
    folder = shared_data / "published"
    published = open_trial_set(
        folder / "test_data_grouping.xls",
        images=folder / "images",
        annotations=folder / "instances.json",
    )
    steps = np.load(folder / "dinov2_vitb14_test_14_k_0.8_0.02.npy").ravel()
    published.trials[["trial"]].assign(prediction=steps).to_csv(tmp_path / "steps.csv", index=False)
    chosen = modeling.select(
        [tmp_path / "steps.csv"],
        trials=published,
        out=tmp_path / "next",
        count=4,
        skip_missing=True,
    )
    assert len(chosen.trials) == 16
    assert steps[published.trials["trial"].isin(chosen.trials["trial"])].mean() > steps.mean() + 4
    for trial in chosen.trials.itertuples():
        assert chosen.mask(trial.center_annotation)[trial.center_y, trial.center_x]
