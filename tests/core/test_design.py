import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from twodot import Design, TwodotError, load_study
from twodot.design import term_name

DECLARED = """
[design.factors.orientation]
levels.upright = {}
levels.inverted = { picture = "inverted" }

[design.factors.exposure]
varies = "block"
levels.brief = { cue_ms = 100, texts.block = "Quick!" }
levels.unlimited = {}

[design.factors.group]
varies = "participant"
given = true
levels.patient = {}
levels.control = {}

[design.factors.animacy]
varies = "image"
levels.animal = {}
levels.vehicle = {}
"""


@pytest.fixture
def study(tmp_path):
    def load(text):
        (tmp_path / "study.toml").write_text(text, encoding="utf-8")
        return load_study(tmp_path / "study.toml")

    return load


def test_the_default_design_is_the_published_one():
    design = Design()
    assert design.conditions == ("same-close", "same-far", "different-close", "different-far")
    assert design.trial_id("25560", {"relation": "same", "distance": "far"}) == "25560-same-far"
    assert [term_name(t) for t in design.terms()] == ["relation", "distance", "interaction"]
    assert design.group_size == 4


def test_a_trials_id_names_only_what_is_on_the_screen(study):
    design = study(DECLARED).design
    cell = dict(zip(design.names, "same close inverted brief patient animal".split(), strict=True))  # noqa: SIM905
    rows = pd.DataFrame([cell | {"image": "25560"}])
    assert design.trial_id("25560", cell) == "25560-same-close-inverted"
    assert design.trial_ids(rows).tolist() == ["25560-same-close-inverted"]
    assert design.condition_of(rows).tolist() == ["same-close-inverted-brief-patient-animal"]
    assert design.picture_changes(cell) == ("inverted",)
    assert design.group_size == 32
    assert "relation:orientation" in map(term_name, design.terms())


def test_a_level_changes_only_its_own_settings(study):
    loaded = study(DECLARED + "[experiment]\nfixation_ms = 300\ntexts.farewell = 'Bye'")
    brief, unlimited = (
        loaded.design.settings_for(loaded.experiment, {"exposure": level})
        for level in ("brief", "unlimited")
    )
    assert (brief.cue_ms, brief.fixation_ms) == (100, 300)
    assert (brief.texts.block, brief.texts.farewell) == ("Quick!", "Bye")
    assert unlimited == loaded.experiment


def test_contrasts_of_the_published_means_have_the_papers_signs():
    means_ms = [830.984, 865.997, 914.543, 912.185]
    effects = [np.dot(Design().contrasts(term), means_ms).item() for term in Design().terms()]
    assert effects == pytest.approx([64.874, (35.013 - 2.358) / 2, -2.358 - 35.013], abs=0.001)


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3))
def test_contrasts_are_orthogonal_and_span_all_differences(sizes):
    design = Design(
        distances_px={f"d{n}": 50 + n for n in range(sizes[0])},
        factors={
            f"f{place}": {"levels": {f"v{n}": {} for n in range(size)}}
            for place, size in enumerate(sizes[1:])
        },
    )
    n_cells = 2 * np.prod(sizes)
    rows = np.array([[1] * n_cells] + [r for t in design.terms() for r in design.contrasts(t)])
    products = rows @ rows.T
    assert rows.shape == (n_cells, n_cells)
    assert np.allclose(products, np.diag(products.diagonal()))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("factors.a.levels.x = {cue_sm = 1}", "x sets 'cue_sm', which is not a setting. Did you"),
        ("factors.a.levels.x = {seed = 1}", "x sets seed, which can't differ between levels"),
        ("factors.a.levels.x = {cue_ms = -5}", "design.factors.a.levels.x: cue_ms"),
        ("factors.a.levels.x = {texts.block = 'Hi'}", 'need varies = "block"'),
        ("factors.a.levels.x = {picture = 3}", "x.picture must be a name or a folder"),
        ("factors.a = {vares = 'block', levels.x = {}}", "Did you mean 'design.factors.a.varies'"),
        ("factors.a = {given = true, levels.x = {}}", 'needs varies = "participant"'),
        ("factors.a = {order = 'fixed', levels.x = {}}", 'needs varies = "block" or "session"'),
        ("factors.a.varies = 'block'", "design.factors.a.levels"),
        ("factors.block.levels.x = {}", "have a column 'block' already"),
        ("factors.SOA.levels.x = {}", "lower-case"),
        ("factors.a.levels = {x = {}, X = {}}", "only in letter case"),
        ("factors.a.levels.NA = {}", "as a missing value"),
        ("factors.a.levels.'=1' = {}", "can't name a level"),
        (
            "factors.a.levels.x = {cue_ms = 90}\nfactors.b.levels.y = {cue_ms = 80}",
            "'a' and 'b' both set cue_ms",
        ),
        (
            "factors.a.levels = {x = {}, x-y = {}}\nfactors.b.levels = {z = {}, y-z = {}}",
            "two conditions are named 'same-close-x-y-z'",
        ),
        ("distances_px = {}", "design.distances_px"),
        ("distances_px = {a = 50, b = 50}", "the same length"),
        (
            "".join(f"factors.f{n}.levels = {{a = {{}}, b = {{}}}}\n" for n in range(40)),
            "conditions, and the limit is",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_design_that_cannot_run_is_refused_with_its_key(study, text, message):
    with pytest.raises(TwodotError, match=re.escape(message)):
        study(f"[design]\n{text}")


def test_a_set_gives_its_distances_and_pictures_to_a_study_that_is_silent(study):
    stored = study("[design]\ndistances_px = {only = 90}\n" + DECLARED).design.for_set()
    assert Design().on_set(stored, "set").conditions[:2] == (
        "same-only-upright",
        "same-only-inverted",
    )
    assert study(DECLARED).design.on_set(stored, "set").n_cells() == 32


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("distances_px = {close = 102, far = 210}", "design.distances_px.far (was 204, now 210)"),
        ("distances_px = {far = 204, close = 102}", "order of the levels of distance"),
        (
            "factors.orientation.levels = {upright = {}, inverted = {}}",
            "design.factors.orientation",
        ),
        ("factors.color.levels.grey = {picture = 'grey'}", "design.factors.color"),
    ],
)
def test_a_study_that_disagrees_with_its_set_or_data_is_refused(study, text, key):
    stored = study(DECLARED).design.on_set(study(DECLARED).design.for_set(), "set")
    other = study(f"[design]\n{text}").design
    with pytest.raises(TwodotError, match=re.escape(key)):
        other.on_set(stored.for_set(), "set")
    with pytest.raises(TwodotError, match=re.escape(key)):
        other.on_data(stored, "data")


def test_the_study_file_in_the_working_folder_is_taken_and_named(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert load_study().experiment.seed == 0
    (tmp_path / "study.toml").write_text("[experiment]\nseed = 7", encoding="utf-8")
    assert load_study().experiment.seed == 7
    assert capsys.readouterr().out.splitlines() == ["Study file: none", "Study file: study.toml"]
