import pandas as pd
import pytest

from tests.analysis.studies import assert_reads_as, lab_table, read, save
from twodot import TwodotError

TABLE = lab_table(images=16)
FIRST = TABLE[TABLE["participant"] == "001"]
OTHERS = lab_table(seed=1, images=16)


def test_a_file_given_twice_or_copied_counts_once(tmp_path):
    path = save(tmp_path / "a.csv", TABLE)
    in_seconds = TABLE.assign(rt_ms=TABLE["rt_ms"] / 1000).rename(columns={"rt_ms": "rt"})
    copy = save(tmp_path / "backup" / "a.csv", in_seconds[::-1], sep=";")
    inputs = read(path, tmp_path / "backup" / ".." / "a.csv", copy)
    assert_reads_as(inputs, TABLE)
    assert "given twice" in inputs.notes[0]
    assert "backup/a.csv repeats 64 row(s)" in inputs.notes[1]


@pytest.mark.parametrize("allow_repeats", [False, True])
def test_a_participant_pasted_twice_counts_once(tmp_path, allow_repeats):
    path = save(tmp_path / "a.csv", pd.concat([TABLE, FIRST]))
    assert_reads_as(read(path, allow_repeats=allow_repeats), TABLE)


def test_an_early_copy_and_a_split_session_add_up(tmp_path):
    parts = [TABLE[:5], TABLE[:10], TABLE[10:]]
    inputs = read(*(save(tmp_path / f"{n}.csv", part) for n, part in enumerate(parts)))
    assert_reads_as(inputs, TABLE)
    assert inputs.notes[-1] == "Joined from several inputs: 001."


def test_one_session_under_two_ids_counts_once(tmp_path):
    inputs = read(save(tmp_path / "a.csv", pd.concat([TABLE, FIRST.assign(participant="P1")])))
    status = inputs.responses.groupby("participant")["status"].first()
    assert status[status != "included"].to_dict() == {"P1": "copy"}
    assert "P1 (of 001)" in inputs.notes[0]


def test_two_people_under_one_id_are_not_merged(tmp_path):
    paths = save(tmp_path / "a.csv", TABLE), save(tmp_path / "b.csv", OTHERS)
    with pytest.raises(TwodotError, match=r"(?s)Participant 001 .* a.csv, b.csv.*separate_ids"):
        read(*paths)
    people = read(*paths, separate_ids=True).responses["participant"].unique()
    assert (len(people), people[0], people[-1]) == (8, "a.csv:001", "b.csv:004")

    both = save(tmp_path / "both.csv", pd.concat([TABLE, OTHERS]))
    with pytest.raises(TwodotError, match="allow_repeats"):
        read(both)
    assert len(read(both, allow_repeats=True).responses) == 128


def test_a_trial_may_be_aborted_twice(tmp_path):
    aborted = FIRST[:1].assign(rt_ms=pd.NA, correct=pd.NA).astype(TABLE.dtypes)
    table = pd.concat([aborted, aborted, TABLE])
    assert_reads_as(read(save(tmp_path / "a.csv", table)), table)


def test_simulated_and_real_data_never_mix(tmp_path):
    simulated = save(tmp_path / "b.csv", OTHERS.assign(origin="simulated"))
    with pytest.raises(TwodotError, match=r"a.csv is real; b.csv is simulated"):
        read(save(tmp_path / "a.csv", TABLE), simulated)


def test_trials_with_one_id_and_other_dots_never_mix(tmp_path):
    dots = {"center_x": 5, "center_y": 5, "probe_y": 9}
    one = save(tmp_path / "a.csv", TABLE.assign(probe_x=1, **dots))
    other = save(tmp_path / "b.csv", OTHERS.assign(probe_x=2, **dots))
    with pytest.raises(TwodotError, match="different trial sets"):
        read(one, other, separate_ids=True)
