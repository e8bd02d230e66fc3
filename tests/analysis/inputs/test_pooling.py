"""Datasets are pooled only if they are of one study."""

import shutil

import pytest

from tests.analysis.studies import read
from tests.sets import make_set
from twodot import Design, Study, TwodotError
from twodot.analysis.inputs.datasets import remembered_settings
from twodot.experiment import exclude, simulate, withdraw
from twodot.settings.experiment import ExperimentSettings

SESSIONS = Design(factors={"visit": {"varies": "session", "levels": {"pre": {}, "post": {}}}})


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    return make_set(tmp_path_factory.mktemp("pooling") / "set", main=16)


@pytest.fixture(scope="module")
def first(trials):
    return simulate(trials, participants=2, out=trials.source.parent / "first")


def test_two_datasets_of_one_study_are_pooled(first, trials, tmp_path):
    second = simulate(trials, participants=2, out=tmp_path / "second", seed=1)
    inputs = read(first, second, separate_ids=True)
    assert (inputs.responses["participant"].nunique(), inputs.notes) == (4, [])
    assert inputs.procedure.experiment.cue_ms == 1000


@pytest.mark.parametrize(
    ("set_options", "options", "key"),
    [
        (
            {},
            {"settings": ExperimentSettings(cue_ms=300)},
            r"experiment.cue_ms \(was 1000, now 300",
        ),
        ({}, {"settings": ExperimentSettings(dot_color="blue")}, "experiment.dot_color"),
        ({}, {"design": SESSIONS}, "design.factors.visit"),
        ({"first_id": 100}, {}, "their trial sets"),
        ({"design": Design(distances_px={"close": 90, "far": 204})}, {}, "distances_px.close"),
    ],
    ids=["timing", "appearance", "factors", "pictures", "distances"],
)
def test_unlike_datasets_are_refused_by_what_differs(first, tmp_path, set_options, options, key):
    trials = make_set(tmp_path / "set", main=16, **set_options)
    second = simulate(trials, participants=2, out=tmp_path / "second", seed=1, **options)
    with pytest.raises(TwodotError, match=f"not from the same study.*{key}"):
        read(first, second, separate_ids=True)


def test_data_without_a_tracker_are_not_pooled_with_others(first):
    table = read(first).responses.drop(columns=["status", "trial"])
    others = table.assign(participant="x" + table["participant"], rt_ms=table["rt_ms"] + 7)
    with pytest.raises(TwodotError, match="Fixation was not enforced in DataFrame 1"):
        read(first, others.assign(fixation_enforced=0))
    assert "were not checked" in read(first, others).notes[0]


def test_an_old_copy_does_not_bring_back_someone_who_withdrew(first, tmp_path):
    now = shutil.copytree(first, tmp_path / "now")
    withdraw(now, "02")
    assert set(read(now, first).responses["participant"]) == {"01"}


def test_excluding_one_session_keeps_the_other(trials, tmp_path):
    data = simulate(trials, participants=2, out=tmp_path / "data", design=SESSIONS)
    exclude(data, "01", reason="ill", session="2")
    status = read(data).responses.groupby(["participant", "session"])["status"].first()
    assert list(status) == ["included", "excluded", "included", "included"]
    assert set(read(data / "sub-02" / "ses-2").responses["session"]) == {"2"}


def test_the_study_file_of_another_experiment_is_refused(first):
    assert remembered_settings([first], Study(experiment={"flicker_hz": 5})) == Study().analysis
    with pytest.raises(TwodotError, match=r"experiment\.cue_ms"):
        remembered_settings([first], Study(experiment={"cue_ms": 300}))


def test_the_settings_that_a_new_study_file_would_lose_are_shown(first, trials, tmp_path):
    study = Study(analysis={"exclude_participants": ["02"]})
    second = simulate(trials, participants=2, out=tmp_path / "second", study=study)
    with pytest.raises(TwodotError, match=r'first: the defaults\n.*exclude_participants = \["02"'):
        remembered_settings([first, second], Study())


def test_a_dataset_and_its_set_need_no_study_file(tmp_path):
    levels = {"upright": {}, "inverted": {"picture": "inverted", "cue_ms": 200}}
    design = Design(factors={"orientation": {"levels": levels}})
    trials = make_set(tmp_path / "set", main=8, design=design)
    data = simulate(trials, participants=1, out=tmp_path / "data", design=design)
    assert read(data, trials=trials).design.factors["orientation"].levels == levels
