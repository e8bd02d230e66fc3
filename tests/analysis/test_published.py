"""The authors' table must give the values that were computed from it independently."""

import json

import pandas as pd
import pytest

from tests.analysis.studies import CORE, read, save
from twodot import TwodotError
from twodot.analysis import analyze
from twodot.analysis.cleaning import clean
from twodot.formats.behavior import read_behavior
from twodot.formats.trialset import open_trial_set
from twodot.settings.analysis import AnalysisSettings
from twodot.tables import read_table

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def table(shared_data):
    return shared_data / "published" / "test_data_grouping_with_all_beh.xls"


@pytest.fixture(scope="module")
def out(table, tmp_path_factory):
    out, trials = (
        tmp_path_factory.mktemp("paper"),
        open_trial_set(table, images=table.parent / "images"),
    )
    with pytest.raises(TwodotError, match=r"100 of 255 images .*\.jpg.*--skip-missing"):
        analyze([table], out=out, trials=trials)
    analyze([table], out=out, preset="paper", trials=trials, skip_missing=True)
    return out


@pytest.fixture(scope="module")
def results(out):
    return json.loads((out / "results.json").read_bytes())


@pytest.fixture(scope="module")
def standard(table):
    return analyze(table)


def rounded(*values):
    return [round(value, 3) for value in values]


def test_means(results):
    assert (results["n_participants"], results["n_responses"]) == (72, 15_480)
    expected = {
        "by_trial": [841.739, 7.261, 873.823, 7.219, 921.875, 7.712, 922.236, 8.082],
        "by_participant": [830.984, 18.793, 865.997, 19.468, 914.543, 21.913, 912.185, 21.837],
    }
    for unit, values in expected.items():
        cells = [results["conditions"][condition][unit] for condition in results["conditions"]]
        assert rounded(*(cell[key] for cell in cells for key in ("mean_ms", "sem_ms"))) == values


def test_anova_and_contrasts(results):
    effects = ("relation", "distance", "interaction")
    assert rounded(*(results["anova"][e]["F"] for e in effects)) == [75.627, 17.150, 18.874]
    assert results["anova_by_image"]["distance"]["F"] == pytest.approx(6.5, abs=0.05)
    expected = {
        "relation": [64.874, 8.696],
        "distance_same": [35.013, 6.276],
        "distance_different": [-2.358, -0.388],
    }
    for name, values in expected.items():
        test = results["contrasts"][name]["by_participant"]
        assert rounded(test["estimate"], test["t"]) == values


def test_the_mixed_model_agrees_with_lme4(standard):
    """From lme4 1.1.31 with lmerTest 3.1.3, on mixed_model.csv:

    lmer(log_rt ~ relation * distance + (relation * distance || participant)
         + (relation * distance || image), d)
    """
    model = standard.results["mixed_model"]
    expected = {
        "relation": (0.071243329, 0.0089880919, 129.1549),
        "distance": (0.019121362, 0.0048286373, 113.9347),
        "interaction": (-0.045390268, 0.0093272358, 104.4631),
    }
    for effect, values in expected.items():
        found = [model[effect][key] for key in ("estimate", "se", "df")]
        assert found == pytest.approx(values, rel=1e-3)
    assert model["reml_deviance"] == pytest.approx(-1480.633931, abs=1e-4)
    assert (model["singular"], model["dropped"]) == (False, {})


def test_checks_that_the_table_does_not_allow_say_so(standard):
    results = standard.results
    skipped = {name for name, check in results["checks"].items() if check["n_not_checked"] == 72}
    assert {"low accuracy", "unfinished", "many aborts"} <= skipped
    assert list(results["flagged"]["participants"].values()) == ["few correct RTs"] * 11
    assert results["flagged"]["without"]["n_participants"] == 61
    assert "how many people saw a trial" in results["left_out"]["at_chance"]


def test_the_probes_direction_gives_the_answer_away(standard):
    found = standard.results["shortcuts"]
    shares = sorted(round(sector["share_same"], 2) for sector in found["by_direction"].values())
    assert (shares[0], shares[-1]) == (0.39, 0.68)
    assert any("position alone predicts the right answer" in line for line in standard.summary())


def test_ceilings_and_the_supplement(results):
    ceiling = results["ceiling"]
    assert (ceiling["split_half"], ceiling["bound"]) == pytest.approx((0.418, 0.647), abs=0.005)
    removed = [found["split_half"] for found in ceiling["speed_removed"].values()]
    assert removed == pytest.approx([0.479, 0.544, 0.562], abs=0.005)
    assert results["relation_auc"] == pytest.approx({"close": 0.71, "far": 0.62}, abs=0.005)
    assert sum(sector["all"]["n"] for sector in results["direction"].values()) == 1020


def test_no_accuracy_is_made_up(results):
    assert results["accuracy"] is None
    assert set(results["left_out"]) == {
        "accuracy",
        "accuracy_model",
        "at_chance",
        "practice",
        "hands",
    }


def test_trial_means_are_the_authors(out, table):
    theirs = read_table(table, ["img_id"]).numbers("subs_mean_rt")
    ids = open_trial_set(table).trials["trial"]
    assert list(read_behavior(out).trial_means_ms()[ids]) == pytest.approx(list(theirs))
    written = pd.read_csv(out / "trial_means.csv", index_col="trial")
    assert list(written["mean_rt_ms"][ids]) == pytest.approx(list(theirs))


def test_standard_drops_the_anticipations(out):
    cleaned = clean(read(out).responses, AnalysisSettings())
    dropped = cleaned[cleaned["excluded"] != ""]
    assert (list(dropped["excluded"]), dropped["rt_ms"].min()) == (["anticipation"] * 3, 5)


def test_the_table_saved_in_europe_and_its_own_responses_count_once(table, out, tmp_path):
    cells = read_table(table, ["img_id"])
    wide = cells.cells.replace(r"^(\d+)\.(\d+)$", r"\1,\2", regex=True).rename(
        columns=cells.headers
    )
    inputs = read(save(tmp_path / "table.csv", wide.assign(late=-1), sep=";"), out)
    pd.testing.assert_frame_equal(inputs.responses[CORE], read(out).responses[CORE])
    assert inputs.notes[0].endswith("as no NAME_p column goes with them: late.")
    assert "repeats 15480 row(s)" in inputs.notes[1]


def test_a_table_without_rts_names_the_right_one(table):
    with pytest.raises(TwodotError, match="with_all_beh"):
        read(table.with_name("test_data_grouping_with_mean_beh.xls"))
