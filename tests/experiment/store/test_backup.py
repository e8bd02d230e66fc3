"""Each ordinary mishap, done to a finished and backed-up dataset."""

import shutil

import pytest

from tests.experiment.store.rigs import contents, cut, found_in, trials_of
from tests.experiment.virtual_lab import quick
from twodot import TwodotError
from twodot.experiment import Demographics, back_up, exclude, restore, status, withdraw
from twodot.formats.dataset import SessionFiles, read_dataset

pytestmark = [pytest.mark.slow, pytest.mark.system]


@pytest.fixture
def done(rigs):
    """Two finished participants; gives their trials."""
    for name in ("01", "02"):
        rigs.run(name, notes=f"secret of {name}")
    return trials_of(rigs.data)


def has_only_grown(root, before):
    now = contents(root)
    return all(now[path] == content for path, content in before.items() if path.parent.name)


def test_a_cut_events_file_is_rebuilt_by_a_resume(rigs, done, cli):
    before = contents(rigs.backup)
    cut(rigs.files("01").events, 3)
    code, said = cli("status", rigs.data)
    assert (code, "only 2 of the journal's 4 trials" in said, "restore" in said) == (2, True, True)
    rigs.run("01", resume=True)
    assert (trials_of(rigs.data), contents(rigs.backup)) == (done, before)


def test_a_cut_events_file_never_reaches_the_backup(rigs, done, capsys):
    before = contents(rigs.backup)
    cut(rigs.files("01").events, 3, 10)
    capsys.readouterr()
    rigs.run("03")
    said = "".join(capsys.readouterr())
    assert ("events.tsv is cut short" in said, "verified" in said) == (True, False)
    assert has_only_grown(rigs.backup, before)
    assert trials_of(rigs.backup).keys() == {"01", "02", "03"}


@pytest.mark.parametrize(
    ("lines", "tail"), [(1, b""), (6, b'{"kind": "tr'), (6, b"\0\0\n"), (0, b"")]
)
def test_a_cut_journal_and_then_an_exclusion(rigs, done, cli, lines, tail):
    before, journal = contents(rigs.backup), rigs.files("01").journal
    cut(journal, lines)
    journal.write_bytes(journal.read_bytes() + tail)
    with pytest.raises(TwodotError, match="twodot restore"):
        rigs.run("01", resume=True)
    code, said = cli("exclude", rigs.data, "01", "--reason", "late")
    assert (code, "twodot restore" in said) == (0, True)
    assert has_only_grown(rigs.backup, before)
    assert read_dataset(rigs.backup).participants["status"].tolist() == ["excluded", "included"]
    assert cli("restore", rigs.data)[0] == 0
    assert trials_of(rigs.data) == done


def test_an_older_copy_is_not_resumed_but_restored(rigs):
    rigs.run("01", stop_in=2)
    rigs.copy("a", "old")
    rigs.run("01", resume=True)
    rigs.run("02")
    exclude(rigs.data, "01", reason="late")
    whole, before = trials_of(rigs.data), contents(rigs.backup)
    rigs.copy("old", "a")
    with pytest.raises(TwodotError, match=r"more of 01 \(4 trials\) than .* \(2\)"):
        rigs.run("01", resume=True)
    with pytest.raises(TwodotError, match="more of 02"):
        rigs.run("02")
    assert any("has more of 01, 02" in line for line in status(rigs.data).warnings)
    assert rigs.run("03").slot == 3
    assert has_only_grown(rigs.backup, before)
    assert restore(rigs.data).problem is None
    assert whole.items() <= trials_of(rigs.data).items()
    assert read_dataset(rigs.data).participants.at[0, "status"] == "excluded"


def test_two_different_sessions_under_one_id_are_both_kept(rigs):
    rigs.run("01", stop_in=2)
    rigs.copy("a", "b")
    rigs.run("01", resume=True)
    whole = trials_of(rigs.data)
    rigs.drive.rename(away := rigs.folder / "away")
    rigs.run("01", on="b", resume=True, stop_in=1, backup=False)
    away.rename(rigs.drive)
    other = SessionFiles(rigs.folder / "b/data", "01")
    journal = other.journal.read_bytes()
    (said, _) = back_up(other.root, rigs.drive).problems
    assert ("2 trials, unfinished" in said, "4 trials, finished" in said) == (True, True)
    assert trials_of(rigs.backup) == whole
    assert journal in contents(rigs.backup).values()
    restore(other.root, prefer_backup=True)
    assert trials_of(other.root) == whole
    assert journal in contents(other.root).values()


@pytest.mark.parametrize("backup", [True, False])
@pytest.mark.parametrize("loss", ["lost", "cut", "cut in a row", "garbled"])
def test_a_lost_table_stops_a_run_and_is_rebuilt(rigs, loss, backup):
    rigs.run("p", pilot=True, backup=backup)
    rigs.run("01", demographics=Demographics(age=31), backup=backup)
    rigs.run("02", backup=backup)
    exclude(rigs.data, "01", reason="late")
    table = rigs.data / "participants.tsv"
    whole = table.read_bytes()
    {
        "lost": table.unlink,
        "cut": lambda: cut(table, 2),
        "cut in a row": lambda: cut(table, 3, 12),
        "garbled": lambda: table.write_bytes(bytes(200)),
    }[loss]()
    before = contents(rigs.folder)
    with pytest.raises(TwodotError, match="twodot restore"):
        rigs.run("03", settings=quick(cue_ms=200), backup=backup)
    assert contents(rigs.folder) == before
    assert restore(rigs.data).problem is None
    assert sorted(table.read_bytes().splitlines()) == sorted(whole.splitlines())


@pytest.mark.parametrize("lost", [".", "code", "sourcedata", "sub-01", "sourcedata/sub-02"])
def test_lost_folders_come_back(rigs, done, cli, lost):
    before = contents(rigs.data)
    shutil.rmtree(rigs.data / lost)
    options = ["--backup", rigs.drive] if lost in (".", "sourcedata") else []
    code, said = cli("restore", rigs.data, *options)
    assert (code, "is complete and undamaged" in said) == (0, True)
    assert contents(rigs.data) == before


def test_a_changed_recording_or_number_is_put_back_and_the_changed_one_kept(rigs, done):
    (edf,), files = rigs.files("01").source.glob("*.edf"), rigs.files("02")
    recording = edf.read_bytes()
    edf.write_bytes(b"x" + recording[1:])
    files.journal.write_bytes(files.journal.read_bytes().replace(b'time": 0.3', b'time": 0.8'))
    assert len(back_up(rigs.data, rigs.drive).problems) == 4
    assert trials_of(rigs.backup) == done
    assert restore(rigs.data).problem is None
    assert (edf.read_bytes(), trials_of(rigs.data)) == (recording, done)
    assert b"x" + recording[1:] in contents(rigs.data).values()


def test_a_damaged_backup_is_made_whole(rigs, done, cli):
    cut(SessionFiles(rigs.backup, "01").journal, 4, 9)
    SessionFiles(rigs.backup, "02").events.write_bytes(b"junk\n")
    (rigs.backup / "participants.tsv").write_bytes(bytes(9))
    assert "01, 02 is not fully backed up" in cli("status", rigs.data)[1]
    assert cli("backup", rigs.data)[0] == 0
    assert (trials_of(rigs.backup), status(rigs.data).warnings) == (done, [])


def test_what_no_copy_has_is_said_and_can_be_excluded(rigs, cli):
    for name in ("01", "02"):
        rigs.run(name, backup=False)
    cut(rigs.files("01").journal, 5)
    events = rigs.files("01").events.read_bytes()
    code, said = cli("restore", rigs.data)
    assert (code, "No copy could fix" in said) == (2, True)
    assert rigs.files("01").events.read_bytes() == events
    exclude(rigs.data, "01", reason="journal lost")
    assert trials_of(rigs.data).keys() == {"02"}
    rigs.files("01").journal.rename(rigs.files("01").source / "journal.damaged")
    assert len(trials_of(rigs.data)["01"]) == 4


def test_a_labs_edits_reach_the_backup_and_the_earlier_text_stays(rigs, done):
    readme, table = rigs.data / "README", rigs.data / "participants.tsv"
    first = readme.read_bytes()
    readme.write_bytes(b"Our study")
    table.write_bytes(table.read_bytes().replace(b"secret of 01", b"corrected"))
    assert back_up(rigs.data, rigs.drive).problems == []
    assert (rigs.backup / "README").read_bytes() == b"Our study"
    assert first in contents(rigs.backup).values()
    assert read_dataset(rigs.backup).participants.at[0, "notes"] == "corrected"


def test_another_datasets_backup_is_refused(rigs, done):
    (other := rigs.folder / "other").mkdir()
    rigs.run("01", on="b", backup=other)
    with pytest.raises(TwodotError, match="only of another dataset"):
        restore(rigs.data, backup=other)


def test_withdrawal_finds_every_backup_without_the_journal(rigs, cli):
    (earlier := rigs.folder / "earlier").mkdir()
    rigs.run("01", notes="secret of 01", backup=earlier)
    rigs.run("02")
    (edf,) = rigs.files("01").source.glob("*.edf")
    (rigs.data / "participants - Copy.tsv").write_bytes(b"sub-01\t31\n")
    shutil.rmtree(rigs.files("01").source)
    earlier.rename(away := rigs.folder / "away")
    code, said = cli("withdraw", rigs.data, "01", "--yes")
    assert code == 0
    for listed in (f"{edf.stem}.EDF on the Host", str(earlier), "participants - Copy.tsv"):
        assert listed in said
    away.rename(earlier)
    assert any(
        "01 withdrew, but some of their data are still there" in line
        for line in status(rigs.data).warnings
    )
    withdraw(rigs.data, "01")
    assert not found_in(rigs.folder, "secret of 01")
    assert not list(rigs.folder.rglob("sub-01*"))
    assert trials_of(rigs.backup).keys() == {"02"}


def test_a_withdrawn_id_that_is_copied_back_is_left_out(rigs, done):
    withdraw(rigs.data, "02")
    old = rigs.copy("a", "old")
    rigs.run("03")
    withdraw(rigs.data, "01")
    shutil.copytree(old / "code", rigs.data / "code", dirs_exist_ok=True)
    for folder in ("sub-01", "sourcedata/sub-01"):
        shutil.copytree(old / folder, rigs.data / folder)
    table = rigs.data / "participants.tsv"
    table.write_bytes(table.read_bytes() + (old / table.name).read_bytes().splitlines(True)[1])
    data = read_dataset(rigs.data)
    assert {*data.events["participant"], *data.participants["participant"]} == {"03"}
    assert "01 withdrew" in data.notes[0]
    assert rigs.run("04").slot == 1
    back_up(old, rigs.drive)
    assert not found_in(rigs.drive, "secret of 01")
    assert trials_of(old) == {}


def test_a_mistyped_id_is_not_withdrawn(rigs, done):
    with pytest.raises(TwodotError, match="has no participant 1"):
        withdraw(rigs.data, "1")
    assert rigs.run("1").finished


def test_an_older_table_doesnt_take_back_an_exclusion_unremarked(rigs, done):
    table = rigs.data / "participants.tsv"
    older = table.read_bytes()
    exclude(rigs.data, "01", reason="late")
    table.write_bytes(older)
    assert "outdated row for 01" in status(rigs.data).warnings[0]
    rigs.run("03")
    assert read_dataset(rigs.backup).participants.at[0, "status"] == "excluded"
    restore(rigs.data)
    assert read_dataset(rigs.data).participants.at[0, "status"] == "excluded"
    table.write_bytes(table.read_bytes().replace(b"excluded", b"included"))  # undone by hand
    back_up(rigs.data, rigs.drive)
    assert read_dataset(rigs.backup).participants.at[0, "status"] == "included"


def test_a_journal_that_lacks_only_its_end_is_not_resumed(rigs, done):
    cut(rigs.files("01").journal, -2)
    cut(rigs.files("01").events, -1)
    with pytest.raises(TwodotError, match="has more of 01"):
        rigs.run("01", resume=True)
