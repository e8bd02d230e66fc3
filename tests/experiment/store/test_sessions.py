"""Groups and sessions, and the study that a dataset remembers."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.experiment import virtual_lab
from tests.experiment.store.rigs import cut, small_set
from tests.experiment.virtual_lab import QUICK, make_rig, quick
from twodot import Design, TwodotError, experiment, open_trial_set
from twodot.experiment import back_up, exclude, restore, status, withdraw
from twodot.formats.dataset import SessionFiles, read_dataset

pytestmark = pytest.mark.slow

GROUP = {"varies": "participant", "given": True, "levels": {"patient": {}, "control": {}}}
TIME = {"varies": "session", "order": "fixed", "levels": {"before": {}, "after": {"cue_ms": 50}}}
DESIGN = Design(factors={"group": GROUP, "time": TIME})
PATIENT, CONTROL = {"group": "patient"}, {"group": "control"}


@pytest.fixture(scope="module")
def eight(tmp_path_factory):
    return small_set(tmp_path_factory.mktemp("eight") / "set", main=8)


@pytest.fixture
def clinic(rigs, eight):
    """A patient with both sessions, and a control with the first."""
    rigs.trials = eight
    rigs.run("p1", session="1", levels=PATIENT, design=DESIGN)
    rigs.run("c1", session="1", levels={"Group": "Control"})
    rigs.run("p1", session="ses-2")
    return rigs


def typed(rigs, cli, *options, folder="a"):
    """`twodot run` itself, on the virtual rig."""
    (rigs.folder / folder).mkdir(exist_ok=True)
    lab, real = virtual_lab.VirtualLab(rigs.folder / folder, make_rig("keyboard")), experiment.run

    def on_the_virtual_rig(trials, **given):
        with patch.object(
            virtual_lab, "run", lambda *_, **__: real(trials, **given | {"rig": lab.rig})
        ):
            return lab.run(trials)

    with patch.object(experiment, "run", on_the_virtual_rig), patch("twodot.extras.require"):
        done = cli("run", rigs.trials.source, "--out", lab.out, *options)
    lab.host.close_file()
    return done


def test_slots_count_within_a_level_and_sessions_share_no_image(clinic, cli):
    assert clinic.run("p2", session="1", levels=PATIENT).slot == 2
    data = read_dataset(clinic.data)
    people = data.participants[["participant", "group", "slot"]].to_numpy().tolist()
    assert people == [["p1", "patient", "1"], ["c1", "control", "1"], ["p2", "patient", "2"]]
    own = data.events[data.events["participant"] == "p1"]
    assert own["image"].is_unique
    shown = set(zip(own["session"], own["time"], own["group"], own["cue_duration"], strict=True))
    assert shown == {("1", "before", "patient", "0.1"), ("2", "after", "patient", "0.05")}
    beh = clinic.data / "sub-p1/ses-2/beh"
    sidecar = json.loads((beh / "sub-p1_ses-2_task-twodot_events.json").read_bytes())
    header = (beh / "sub-p1_ses-2_task-twodot_events.tsv").read_text("utf-8").partition("\n")[0]
    assert set(header.split("\t")) <= sidecar.keys()
    assert sidecar["time"]["Levels"] == {"before": "before", "after": "cue_ms = 50"}
    said = cli("status", clinic.data)[1]
    assert "Next slot: patient 3, control 2." in said
    assert (
        "8 slots make a full counterbalancing group within each of patient, control. Full groups: "
        "0."
    ) in said
    assert read_dataset(clinic.backup).events.equals(data.events)


@pytest.mark.skipif(sys.platform == "win32", reason="the validator isn't installed there")
def test_sessions_pass_the_bids_validator(clinic):
    withdraw(clinic.data, "c1")
    exclude(clinic.data, "p1", session="1", reason="late")
    clinic.run("p2", session="1", levels=PATIENT)
    validator = shutil.which("bids-validator-deno", path=Path(sys.executable).parent)
    result = subprocess.run([validator, clinic.data, "--json"], capture_output=True, check=False)
    report = json.loads(result.stdout)
    issues = report["issues"]["issues"]
    assert [i for i in issues if i["severity"] == "error" or "COLUMN" in i["code"]] == []
    assert sorted(report["summary"]["sessions"]) == ["1", "2"]


def test_what_is_refused(clinic):
    refusals = {
        "Give --level group=patient or": ("p2", {"session": "1"}),
        "--level names age": ("p2", {"session": "1", "levels": PATIENT | {"age": "old"}}),
        "such as --session 1": ("p2", {"levels": PATIENT}),
        "p2 is due for session 1": ("p2", {"session": "2", "levels": PATIENT}),
        "with time = before": ("p2", {"session": "after", "levels": PATIENT}),
        "has begun session 1": ("c1", {"session": "1"}),
        "began with group=control": ("c1", {"session": "2", "levels": PATIENT}),
        "For their next session, give its --session": ("c1", {}),
        "only 2 session": ("p1", {"session": "3"}),
        "has no session 2": ("c1", {"session": "2", "resume": True}),
        "letters and digits": ("c1", {"session": "../2"}),
        "Slot 1 .* held by c1": ("c2", {"session": "1", "levels": CONTROL, "slot": 1}),
    }
    for message, (name, options) in refusals.items():
        with pytest.raises(TwodotError, match=message):
            clinic.run(name, **options)
    assert len(read_dataset(clinic.data).sessions) == 3


def test_each_session_is_resumed_restored_excluded_and_withdrawn(clinic):
    clinic.run("c1", session="2", stop_in=2)
    assert status(clinic.data).participants["finished"].tolist() == [True, True, True, False]
    assert clinic.run("c1", session="2", resume=True).finished
    shutil.rmtree(clinic.data / "sub-c1/ses-2")
    shutil.rmtree(clinic.data / "sourcedata/sub-c1/ses-2")
    with pytest.raises(TwodotError, match="sub-c1_ses-2"):
        read_dataset(clinic.data)
    restore(clinic.data)
    exclude(clinic.data, "c1", session="1", reason="late")
    withdraw(clinic.data, "p1", session="2")
    for root in (clinic.data, clinic.backup):
        counts = read_dataset(root).events.value_counts(["participant", "session", "status"])
        kept = {("p1", "1", "included"), ("c1", "1", "excluded"), ("c1", "2", "included")}
        assert counts.to_dict() == dict.fromkeys(kept, 4)
        assert not list(root.rglob("sub-p1/ses-2"))
    with pytest.raises(TwodotError, match="was withdrawn"):
        clinic.run("p1", session="2")
    exclude(clinic.data, "c1", reason="moved away")
    assert clinic.run("c2", session="1", replaces="c1").slot == 1
    assert read_dataset(clinic.data).participants["group"].tolist()[-1] == "control"


def test_a_session_may_be_named_by_its_level_or_by_a_word(rigs, eight):
    drug = {"varies": "session", "levels": {"active": {}, "placebo": {}}}
    rigs.trials, design = eight, Design(factors={"drug": drug})
    for name in "12":
        rigs.run(name, session="day1", design=design)
    first = read_dataset(rigs.data).events.groupby("participant")["drug"].first()
    with pytest.raises(TwodotError, match="due for session 2, with drug"):
        rigs.run("1", session=first["1"])
    rigs.run("1", session={"active": "placebo", "placebo": "active"}[first["1"]])
    rigs.run("2", session="day2")
    with pytest.raises(TwodotError, match="3 is due for session 1"):
        rigs.run("3", session="day2")
    assert set(read_dataset(rigs.data).events.value_counts(["participant", "drug"])) == {4}


def test_a_level_changed_in_the_table_is_refused(clinic):
    table = clinic.data / "participants.tsv"
    table.write_bytes(table.read_bytes().replace(b"control", b"patient"))
    with pytest.raises(TwodotError, match="its group was control"):
        read_dataset(clinic.data)


def test_the_second_participant_needs_no_study_file(rigs, eight, cli):
    rigs.trials = eight
    keys = "\n".join(f"{key} = {value}" for key, value in QUICK.items())
    (study := rigs.folder / "study.toml").write_text(
        f"[experiment]\n{keys}\n[analysis]\nmin_rt_ms = 150\n[design.factors.group]\n"
        'varies = "participant"\ngiven = true\nlevels = {patient = {}, control = {}}\n',
        encoding="utf-8",
    )
    code, said = typed(rigs, cli, "--participant", "01", "--level", "group=patient", "--age", 93)
    assert (code, "Study file: study.toml" in said) == (0, True)
    study.unlink()
    assert typed(rigs, cli, "--participant", "02", "--level", "group=control")[0] == 0
    data = read_dataset(rigs.data)
    assert (set(data.events["cue_duration"]), data.study.analysis.min_rt_ms) == ({"0.1"}, 150)
    assert data.participants["age"].tolist() == ["89", "n/a"]
    for text, key in {
        "[experiment]\ncue_ms = 300": "experiment.cue_ms (was 100, now 300)",
        "[design.factors.hand]\nlevels = {a = {}, b = {}}": "design.factors.hand",
    }.items():
        study.write_text(text, encoding="utf-8")
        code, said = typed(rigs, cli, "--participant", "03", "--level", "group=control")
        assert (code, key in said) == (2, True)
    assert "NAME=LEVEL" in typed(rigs, cli, "--participant", "03", "--level", "control")[1]


def test_a_pilots_settings_never_become_the_studys_unasked(rigs, cli):
    rigs.run("pilot", pilot=True, settings=quick(main_trials=2))
    code, said = typed(rigs, cli, "--participant", "01")
    assert (code, "only pilots" in said, "main_trials" in said) == (2, True, True)


@pytest.fixture
def half_run(rigs):
    """Made with release 0.1.0 on the virtual rig: 01 and 03 finished, 02 withdrew, and 04 crashed
    in the sixth trial. plans.json holds what that release gave slots 1 to 6."""
    archive = Path(__file__).parents[2] / "stored/format-1-half-run.zip"
    shutil.unpack_archive(archive, rigs.folder)
    (rigs.folder / "a").mkdir()
    (rigs.folder / "data").rename(rigs.data)
    rigs.trials = open_trial_set(rigs.folder / "set")
    return json.loads((rigs.folder / "plans.json").read_bytes())


def test_a_half_run_study_of_format_1_goes_on_unchanged(rigs, half_run):
    stored = rigs.files("04").events.read_bytes()
    nothing_set = {"settings": quick().model_construct(), "rig": make_rig()}
    assert rigs.run("04", resume=True, **nothing_set).finished
    assert rigs.files("04").events.read_bytes().startswith(stored)
    for name in ("05", "06"):
        rigs.run(name, **nothing_set)
        assert rigs.last.texts[2] == half_run["4"]["first_page"]
    with pytest.raises(TwodotError, match="withdrew"):
        rigs.run("02", **nothing_set)
    data = read_dataset(rigs.data)
    assert data.participants["slot"].tolist() == list("12345")
    for person in data.participants.itertuples():
        own, plan = (
            data.events[data.events["participant"] == person.participant],
            half_run[person.slot],
        )
        assert own["trial"].tolist() == plan["trials"]
        assert (own["block"].tolist(), person.same_hand) == (plan["blocks"], plan["same_hand"])
    headers = {session.files.events.read_bytes().partition(b"\n")[0] for session in data.sessions}
    assert len(headers) == 1
    assert (data.rig_changes, data.notes) == ([], [])
    assert read_dataset(rigs.backup).events.equals(data.events)


def test_damage_to_format_1_is_found_and_restored(rigs, half_run):
    before = read_dataset(rigs.data)
    cut(SessionFiles(rigs.data, "01").events, 7)
    with pytest.raises(TwodotError, match="only 6 of the journal's 12"):
        read_dataset(rigs.data)
    (rigs.data / "participants.tsv").unlink()
    assert any("sub-03, slot 2" in note for note in restore(rigs.data, backup_folder=None).notes)
    assert restore(rigs.data, backup=rigs.drive).problem is None
    after = read_dataset(rigs.data)
    assert after.events.equals(before.events)
    assert after.participants.equals(before.participants)


def test_the_latest_correction_by_hand_outlasts_the_backups_row(rigs, half_run):
    table, age = rigs.data / "participants.tsv", "30"
    for corrected in ("31", "32", "33", "34"):
        table.write_bytes(
            table.read_bytes().replace(f"\t{age}\t".encode(), f"\t{corrected}\t".encode())
        )
        back_up(rigs.data, rigs.drive)
        restore(rigs.data)
        ages = [set(read_dataset(root).participants["age"]) for root in (rigs.data, rigs.backup)]
        assert ages == [{corrected}] * 2
        age = corrected
