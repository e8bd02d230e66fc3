import json
import sys

import pytest

from twodot import TwodotError
from twodot.formats.manifest import Manifest, check_output, output_folder, read_manifest

pytestmark = pytest.mark.system


def write(out, files, kind="behavior", replace=True):
    with output_folder(out, Manifest(kind=kind), replace=replace) as stage:
        for name, text in files.items():
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_text(text, encoding="utf-8")


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8")
        for path in folder.rglob("*")
        if path.is_file() and path.name != "manifest.json"
    }


def test_a_rerun_replaces_its_own_files_and_keeps_the_users(tmp_path):
    out = tmp_path / "out"
    write(out, {"a.csv": "old", "figures/stale.svg": "old"})
    (out / "notes.txt").write_text("mine", encoding="utf-8")
    write(out, {"a.csv": "new"})
    assert contents(out) == {"a.csv": "new", "notes.txt": "mine"}
    assert read_manifest(out, "behavior").files == ["a.csv"]


def test_a_rerun_never_overwrites_a_users_file(tmp_path):
    out = tmp_path / "out"
    write(out, {"a.csv": "old"})
    (out / "b.csv").write_text("mine", encoding="utf-8")
    with pytest.raises(TwodotError, match=r"b\.csv, which twodot didn't write"):
        write(out, {"a.csv": "new", "b.csv": "new"})
    assert contents(out) == {"a.csv": "old", "b.csv": "mine"}


def test_a_failed_run_leaves_the_earlier_one_and_no_scratch(tmp_path):
    out = tmp_path / "out"
    write(out, {"a.csv": "old"})
    with pytest.raises(TypeError):
        write(out, {"a.csv": "new", "b.csv": None})
    assert contents(tmp_path) == {"out/a.csv": "old"}


@pytest.mark.parametrize(("kind", "replace"), [("comparison", True), ("behavior", False)])
def test_a_folder_in_other_use_is_refused(tmp_path, kind, replace):
    write(tmp_path / "out", {"a.csv": "old"})
    with pytest.raises(TwodotError, match="out"):
        write(tmp_path / "out", {"a.csv": "new"}, kind, replace)
    assert contents(tmp_path / "out") == {"a.csv": "old"}


def test_an_edited_file_list_deletes_nothing_outside(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (tmp_path / "thesis.txt").write_text("mine", encoding="utf-8")
    Manifest(kind="behavior", files=["../thesis.txt"]).write(out)
    write(out, {"a.csv": "new"})
    assert (tmp_path / "thesis.txt").exists()


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    manifest = json.dumps({"kind": "behavior", "format_version": 99})
    (tmp_path / "manifest.json").write_text(manifest, encoding="utf-8")
    with pytest.raises(TwodotError, match="upgrade"):
        read_manifest(tmp_path, "behavior")


def test_a_folder_with_only_a_file_managers_clutter_is_empty(tmp_path):
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    with output_folder(tmp_path, Manifest(kind="results"), replace=False) as stage:
        (stage / "table.csv").write_text('a\n1\n"two\nlines"\n', encoding="utf-8")
    manifest = read_manifest(tmp_path, "results")
    manifest.require_rows(tmp_path / "table.csv", 2, "Restore it.")
    with pytest.raises(TwodotError, match="has only 1 of its 2 rows"):
        manifest.require_rows(tmp_path / "table.csv", 1, "Restore it.")


def test_no_output_goes_over_an_input(tmp_path):
    with output_folder(out := tmp_path / "out", Manifest(kind="results"), replace=True) as stage:
        (stage / "table.csv").write_text("a\n", encoding="utf-8")
    for given in (out, out / "table.csv", tmp_path / "other" / ".." / "out"):
        with pytest.raises(TwodotError, match="could replace the input"):
            check_output(out, "results", replace=True, inputs=[given])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
def test_a_result_has_the_rights_of_any_new_folder(tmp_path):
    (tmp_path / "plain").mkdir()
    with output_folder(tmp_path / "out", Manifest(kind="results"), replace=False) as stage:
        modes = {folder.stat().st_mode for folder in (stage, tmp_path / "plain")}
        assert (stage.parent, len(modes)) == (tmp_path.resolve(), 1)
