from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.analysis.comparison.studies import (
    MIXED,
    Truth,
    as_model,
    blurred,
    simulate,
    write_behavior,
    write_model,
)
from twodot import analysis
from twodot.analysis.benchmark.entries import Entry, Kind
from twodot.analysis.benchmark.scales import Scale
from twodot.analysis.benchmark.scores import SPEED_REMOVED, Benchmark, with_speed_removed
from twodot.analysis.planning.clustered import ClusteredTests
from twodot.analysis.planning.population import Population
from twodot.analysis.planning.rivals import Rivals
from twodot.analysis.planning.run import try_size
from twodot.analysis.statistics.ceiling import noise_ceiling
from twodot.analysis.statistics.cells import cell_codes
from twodot.design import Design
from twodot.files import read_json
from twodot.settings.comparison import ComparisonSettings, PowerSettings

EFFECTS = ["relation", "distance", "interaction", "distance_same", "distance_different"]
DEFAULT = Design()


def settings(**power):
    return ComparisonSettings(power=PowerSettings(**power))


def p_values(responses):
    person, image = (pd.factorize(responses[column])[0] for column in ("participant", "image"))
    cell = cell_codes(responses, DEFAULT)
    tests = ClusteredTests(DEFAULT)
    return tests.p_values(np.log(responses["rt_ms"].to_numpy()), person, image, cell)


def test_each_effect_has_the_sign_and_size_that_its_means_give(tmp_path):
    means_ms = np.array([800, 880, 900, 909])  # same-close, same-far, different-close, -far
    exact = Truth(tuple(np.log(means_ms / 850)), 0.001, 0.001, 0.1, 0.001, 0.001)
    behavior = write_behavior(tmp_path / "b", simulate(0, truth=exact)[0])
    plan = analysis.power(behavior, settings=settings(participants=[8], images=[8], studies=20))
    assert plan.effects_percent == pytest.approx(
        {
            "relation": 100 * (np.sqrt(900 * 909 / (800 * 880)) - 1),
            "distance": 100 * (np.sqrt(1.1 * 1.01) - 1),
            "interaction": 100 * (1.01 / 1.1 - 1),  # distance slows "different" less than "same"
            "distance_same": 10,
            "distance_different": 1,
        },
        abs=0.1,
    )
    assert list(plan.table) == ["participants", "images", *EFFECTS, "ceiling", "bound"]
    assert len(repr(plan)) < 300 and "Simulated data" in plan._repr_html_()
    assert len(plan.figures["power"].axes) == 6


@pytest.mark.parametrize(
    ("design", "people", "fixed_lists"),
    [(DEFAULT, 16, False), (DEFAULT, 16, True), (MIXED, 48, False)],
    ids=["default", "fixed lists", "96 cells"],
)
def test_small_pilots_give_each_variance_without_the_noise(design, people, fixed_lists):
    truth, found = Truth(), []
    for seed in range(10):
        responses, _ = simulate(seed, people, 96, truth, fixed_lists, design, {"far": 0.03})
        population = Population.of(responses, design)
        parts = (population.participants, population.images)
        found.append([np.mean(np.sum(part**2, axis=0)) for part in parts])
        found[-1].append(np.mean(population.residuals**2))
    expected = [
        np.hypot(truth.speed_sd, truth.slope_sd),
        np.hypot(truth.image_sd, truth.trial_sd),
        truth.noise_sd,
    ]
    assert np.sqrt(np.mean(found, axis=0)) == pytest.approx(expected, rel=0.12)


@pytest.fixture(scope="module")
def mixed():
    effects = {"patient": 0.2, "vehicle": 0.06, "mid": 0.04, "brief-patient": 0.05}
    return Population.of(simulate(1, 192, 96, design=MIXED, effects=effects)[0], MIXED)


def test_drawn_studies_are_counterbalanced(mixed):
    study = replace(mixed, kept_share=1).draw(48, 48, 1, np.random.default_rng(0))
    rows = (
        pd.DataFrame(MIXED.cells()).iloc[study.cell].assign(person=study.person, image=study.image)
    )
    assert (rows.groupby("person")["group"].nunique() == 1).all()
    assert (rows.groupby("image")["kind"].nunique() == 1).all()
    assert set(rows.value_counts(["image", *MIXED.names])) == {1}
    assert set(rows.value_counts(["person", *MIXED.names])) == {1}


def test_a_null_effect_is_found_at_the_level_of_the_test(mixed):
    population = Population.of(simulate(1, 48, 96)[0])
    row = try_size(population, 24, 48, settings(studies=600, effect_scale=0))
    assert 0.03 < np.mean([row[effect] for effect in EFFECTS]) < 0.07
    row = try_size(mixed, 48, 48, settings(studies=300, effect_scale=0))
    between = ["group", "kind", "kind:group", "distance", "exposure:group", "relation:kind"]
    assert all(0.01 < row[effect] < 0.09 for effect in between), row


def test_power_between_participants_is_that_of_a_t_test(mixed):
    from pingouin import power_ttest

    patient = np.array([cell["group"] == "patient" for cell in MIXED.cells()])
    population = replace(mixed, means=np.log(850) + 0.12 * patient)
    row = try_size(population, 32, 96, settings(studies=300))
    sd = np.hypot(population.participants[0, 0], 0.21 / np.sqrt(0.85 * 96))
    assert row["group"] == pytest.approx(power_ttest(d=0.12 / sd, n=16), abs=0.08)


@pytest.mark.slow
def test_power_and_ceiling_are_those_of_new_studies():
    pilot = Population.of(simulate(2, 120, 400)[0])
    true_means = np.log(850) + np.array(Truth().conditions)  # a pilot's own are off by chance
    planned = try_size(replace(pilot, means=true_means), 16, 48, settings(studies=400))
    studies = [simulate(seed, 16, 48)[0] for seed in range(200)]
    found = np.mean([p_values(study) < 0.05 for study in studies], axis=0)
    assert 0.3 < found[0] < 0.9
    assert [planned[effect] for effect in EFFECTS] == pytest.approx(list(found), abs=0.1)
    ceiling = np.mean([noise_ceiling(study, splits=4).split_half for study in studies[:80]])
    assert planned["ceiling"] == pytest.approx(ceiling, abs=0.04)


@pytest.mark.slow
def test_power_for_two_models_is_how_often_compare_tells_them_apart():
    def study(seed, participants, images):
        responses, true = simulate(seed, participants, images)
        return responses, {"good": blurred(true, 0.07, seed), "fair": blurred(true, 0.14, seed + 1)}

    responses, values = study(10**6, 48, 1500)
    models = [as_model(name, series, responses) for name, series in values.items()]
    planned = Rivals.of(responses, DEFAULT, models, ()).power(24, 64, settings(studies=300))
    found, quick = [], ComparisonSettings(splits=20, bootstrap_draws=50)
    for seed in range(120):
        responses, values = study(2 * seed, 24, 64)
        benchmark = Benchmark.of(with_speed_removed(responses), value=SPEED_REMOVED)
        entries = [Entry(name, Kind.MODEL, series) for name, series in values.items()]
        found.append(Scale.of(benchmark, entries, quick).family([("good", "fair")])[0].p < 0.05)
    assert 0.3 < np.mean(found) < 0.9
    assert planned == pytest.approx(np.mean(found), abs=0.13)


def test_the_published_study_is_given_back(published, tmp_path):
    _, responses = published
    behavior = write_behavior(tmp_path / "b", responses, "real")
    plan = analysis.power(behavior, settings=settings(participants=[72], images=[255], studies=60))
    assert plan.effects_percent["interaction"] == pytest.approx(-4.4, abs=0.1)
    assert plan.table["ceiling"].item() == pytest.approx(0.418, abs=0.02)
    population, random = Population.of(responses), np.random.default_rng(0)
    tests = ClusteredTests(DEFAULT)
    errors = np.mean(
        [tests.contrasts(*population.draw(72, 255, 1, random)).error for _ in range(40)], axis=0
    )
    assert errors[:3] == pytest.approx([0.0090, 0.0048, 0.0093], rel=0.1)  # lme4's


@pytest.mark.slow
def test_the_command(cli, tmp_path, page):
    responses, true = simulate(3, 16, 64)
    behavior, out = write_behavior(tmp_path / "b", responses), tmp_path / "plan"
    write_model(tmp_path / "m/good", {"readout": blurred(true, 1), "spread": true})
    write_model(tmp_path / "m/poor", {"spread": blurred(true, 0.3)})
    (study := tmp_path / "s.toml").write_text("[comparison.power]\nstudies = 40", encoding="utf-8")
    command = ["power", behavior, tmp_path / "m", "--study", study]
    command += ["--participants", 40, 4, "--images", 8, 200]
    status, printed = cli(*command, "--out", out)
    assert status == 0
    assert "Simulated data" in printed and "only 16 participants" in printed
    results = read_json(out / "results.json")
    assert list(results["models"]) == ["good/spread", "poor/spread"]
    smallest, *_, largest = results["studies"]
    assert smallest["relation"] < 0.5 < 0.9 < largest["relation"]
    assert smallest["models"] < 0.5 < 0.9 < largest["models"]
    assert smallest["ceiling"] is None  # one group of four shares no trial
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((out / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert "Simulated data" in page.inner_text(".banner")
    assert page.inner_text("#relation tr:last-child td:last-child") == f"{largest['relation']:.2f}"

    status, printed = cli(*command, "--between", "good/readout", "poor")
    assert status == 2 and "good/readout, good/spread" in printed
    status, printed = cli(*command, "--between", "good/readout", "poor/spread")
    assert status == 0 and "poor/spread against good/readout" in printed


def test_bad_requests_are_refused(cli, tmp_path):
    behavior = write_behavior(tmp_path / "b", simulate(3, 4)[0])
    status, printed = cli("power", behavior)
    assert status == 2 and "4 participants" in printed
    status, printed = cli("power", behavior, "--participants", 0)
    assert status == 2 and "--participants 0" in printed
    responses = simulate(3)[0].query("distance == 'far'")
    status, printed = cli("power", write_behavior(tmp_path / "far", responses))
    assert status == 2 and "same-close" in printed
