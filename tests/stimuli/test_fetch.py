import hashlib
import io
import json
import random
import zipfile

import pandas as pd
import pytest

from tests.stimuli import samples
from tests.stimuli.mirror import serve
from twodot import TwodotError
from twodot.formats.trialset import open_trial_set
from twodot.stimuli import fetch_coco, fetch_published
from twodot.stimuli.sources import fetching
from twodot.stimuli.sources.downloads import CHUNK_BYTES, download

CONTENT = random.Random(0).randbytes(5 * CHUNK_BYTES)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TWODOT_CACHE", str(tmp_path / "cache"))
    with serve({"file": CONTENT}) as running:
        yield running


@pytest.fixture
def get(server, tmp_path):
    def check(path):
        return None if path.read_bytes() == CONTENT else "it differs"

    return lambda: download(f"{server.url}/file", tmp_path / "file", check, len(CONTENT))


def add_archive(server, monkeypatch, key, members):
    """Serve a small archive in place of one of COCO's, and pin its hash."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    pinned = fetching.ARCHIVES[key]._replace(sha256=hashlib.sha256(packed.getvalue()).hexdigest())
    monkeypatch.setitem(fetching.ARCHIVES, key, pinned)
    server.files[pinned.path] = packed.getvalue()


def test_a_download_is_cached_and_fetched_again_if_damaged(server, get):
    assert get().read_bytes() == get().read_bytes() == CONTENT
    assert len(server.requests) == 1
    get().write_bytes(b"damaged")
    assert get().read_bytes() == CONTENT


def test_a_connection_that_keeps_breaking_is_resumed(server, get):
    server.cut_after_bytes = CHUNK_BYTES
    assert get().read_bytes() == CONTENT
    assert [span for _, span in server.requests[1:]] == [
        f"bytes={n * CHUNK_BYTES}-" for n in range(1, 5)
    ]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_later_run_goes_on_where_the_server_went_down(server, get, tmp_path, ranges):
    server.budget_bytes = 2 * CHUNK_BYTES
    with pytest.raises(TwodotError, match=r"503.*goes on where it stopped"):
        get()
    assert not (tmp_path / "file").exists()
    server.budget_bytes, server.ranges, server.requests = None, ranges, []
    assert get().read_bytes() == CONTENT
    assert server.requests == [("file", f"bytes={2 * CHUNK_BYTES}-")]


@pytest.mark.parametrize("left", [b"faulty start", CONTENT, CONTENT + b"!"], ids=len)
def test_whatever_an_earlier_run_left_the_file_is_right(get, tmp_path, left):
    (tmp_path / "file.part").write_bytes(left)
    assert get().read_bytes() == CONTENT


def test_a_table_with_another_hash_is_refused_and_not_kept(server, cli, tmp_path):
    server.files["test_data_grouping.xls"] = b"<html>Please log in</html>"
    status, output = cli("fetch", "published", "--out", tmp_path / "set")
    assert (status, "SHA-256" in output) == (2, True)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size]


@pytest.mark.parametrize("split", ["val", "train"])
def test_coco_is_unpacked_ready_to_place(server, monkeypatch, cli, tmp_path, split):
    annotations = samples.write(tmp_path, samples.two_bars()).read_bytes()
    add_archive(
        server, monkeypatch, "annotations", {f"annotations/instances_{split}2017.json": annotations}
    )
    photograph = (tmp_path / "images" / "1.jpg").read_bytes()
    add_archive(server, monkeypatch, split, {f"{split}2017/1.jpg": photograph})
    status, output = cli("fetch", f"coco-{split}")
    assert status == 0
    (tmp_path / "cache" / "coco" / f"{split}2017" / "1.jpg").unlink()
    coco = fetch_coco(split)
    assert len(server.requests) == 2
    assert f'place "{coco.annotations}" --images "{coco.images}"' in output
    assert coco.annotations.read_bytes() == annotations
    assert (coco.images / "1.jpg").read_bytes() == photograph

    coco.annotations.write_text(json.dumps("edited"), encoding="utf-8")
    with pytest.raises(TwodotError, match="left as it is"):
        fetch_coco(split)


@pytest.mark.slow
def test_the_published_set_is_made_completed_and_then_kept(
    server, shared_data, monkeypatch, tmp_path
):
    source, out = shared_data / "published", tmp_path / "set"
    photographs = sorted((source / "images").iterdir())[:6]
    server.files |= {path.name: path for path in source.glob("*.xls")}
    server.files |= {f"val2017/{path.name}": path for path in photographs}
    with pytest.raises(TwodotError, match=r"lacks 249 of 255 images: 0000.*--skip-missing"):
        fetch_published(out)
    assert not out.exists()

    bare = fetch_published(out, skip_missing=True)
    table = open_trial_set(source / "test_data_grouping.xls").trials.set_index("trial")
    trials = bare.trials.set_index("trial")
    assert trials[table.columns].equals(table.loc[trials.index])
    assert (len(trials), bare.mask_file, set(trials["phase"])) == (24, None, {"main"})
    assert (out / "test_data_grouping_with_all_beh.xls").is_file()

    name = "annotations/instances_val2017.json"
    add_archive(
        server, monkeypatch, "annotations", {name: (source / "instances.json").read_bytes()}
    )
    full = fetch_published(out, skip_missing=True, masks=True)
    assert full.fingerprint == bare.fingerprint
    for trial in full.trials.itertuples():
        assert full.mask(trial.probe_annotation)[trial.probe_y, trial.probe_x]
        assert full.load_image(trial.image).size == (trial.width_px, trial.height_px)
    assert full.trials.query("relation == 'same'")["path_width_px"].notna().all()
    credits = pd.read_csv(out / "images.csv")
    assert credits["license"].str.contains("Attribution").any()
    assert credits["source_url"].notna().all()
    assert [path for path, _ in server.requests].count(f"val2017/{photographs[0].name}") == 1

    full.freeze()
    assert fetch_published(out, skip_missing=True).is_frozen
    with pytest.raises(TwodotError, match="has been used with participants, or edited"):
        fetch_published(out)


def test_an_image_of_another_size_is_refused(server, shared_data, tmp_path):
    server.files |= {path.name: path for path in (shared_data / "published").glob("*.xls")}
    samples.picture().save(wrong := tmp_path / "wrong.jpg")
    server.files["val2017/000000289393.jpg"] = wrong
    with pytest.raises(TwodotError, match=r"289393\.jpg.*480×320 px, not 640×480"):
        fetch_published(tmp_path / "set", skip_missing=True)


def test_a_folder_in_use_is_refused_before_any_download(server, scene_set):
    with pytest.raises(TwodotError, match="is in use"):
        fetch_published(scene_set)
    assert not server.requests
