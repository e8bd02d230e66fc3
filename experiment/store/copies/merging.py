"""Joining the datasets of two rigs that ran one study."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, permutations
from pathlib import Path

from twodot.errors import TwodotError, name_some
from twodot.formats.dataset import Dataset, SessionFiles, read_dataset
from twodot.formats.dataset.layout import has_manifest
from twodot.formats.dataset.people import Person, Withdrawals, doubled_slots
from twodot.formats.dataset.terms import changed_terms

from .. import bids, row_changes
from ..enrolment import new_dataset_id
from ..locks import require_no_session_running
from ..roster import Roster, mark_withdrawn
from . import places
from .growing import Growth
from .standing import Standing, standing


def merge(sources: Sequence[Path], *, out: Path) -> Dataset:
    """Join datasets of one study into `out`. No data in the sources are changed.

    Parameters
    ----------
    sources
        The rigs' folders. They must have the same study, and different ids and slots.
    out
        A new folder, or an earlier merge, to which the later sessions are added.

    Returns
    -------
    Dataset
        All sessions, checked as `analyze` checks them.

    Examples
    --------
    >>> merge([Path("rig-a"), Path("rig-b")], out=Path("all")).rig_changes  # doctest: +SKIP
    """
    if not sources:
        raise TwodotError("Give the folders to merge: twodot merge FIRST SECOND --out FOLDER")
    for source in sources:
        here, there = source.resolve(), out.resolve()
        if here.is_relative_to(there) or there.is_relative_to(here):
            raise TwodotError(
                f"--out {out} would change the input {source}. Choose another folder."
            )
    datasets = [read_dataset(source) for source in sources]
    if has_manifest(out):
        require_no_session_running(out)
        datasets.insert(0, read_dataset(out))
    elif not bids.is_unused(out):
        raise TwodotError(
            f"{out} is in use: it already holds files, and is left as it is. Choose a new or empty "
            "folder."
        )
    withdrawn = Withdrawals(*(data.root for data in datasets))
    _require_clear_withdrawals([data for data in datasets if data.root != out])
    studies = [data for data in datasets if _has_included(data) or data.root == out] or datasets
    for data in datasets:
        _require_one_study(studies[0], data)
    for one, other in combinations(datasets, 2):
        _require_own_ids(one, other, withdrawn)
    _require_own_slots(datasets, studies[0], withdrawn)

    if not has_manifest(out):
        manifest = studies[0].manifest.model_copy(deep=True)
        manifest.details["id"] = new_dataset_id()
        bids.write_manifest(out, manifest)
    mark_withdrawn(out, withdrawn.marks)
    for source in sources:
        Growth(source, out, merging=True).run()
        places.note_copy(out, source.resolve(), "dataset")
        for backup in places.known_backups(source):
            places.note_copy(out, backup, "backup")
        with suppress(OSError):  # such as a disk that is read-only
            places.note_copy(source, out.resolve(), "dataset")
    merged = read_dataset(out)
    left_out = {str(files) for source in sources for files in withdrawn.still_in(source)}
    merged.notes.extend(f"{name} has withdrawn, and is left out." for name in sorted(left_out))
    return merged


def _has_included(data: Dataset) -> bool:
    return any(session.status == "included" for session in data.sessions)


def _require_one_study(first: Dataset, data: Dataset) -> None:
    changes = []
    if _has_included(data):
        changes = changed_terms(first.manifest.details["terms"], data.manifest.details["terms"])
    if data.manifest.origin != first.manifest.origin:
        changes.append(f"its data are {data.manifest.origin}, not {first.manifest.origin}")
    if changes:
        raise TwodotError(
            f"{data.root} is not the same study as {first.root}: {name_some(changes)}. Nothing was "
            "merged. Analyse them separately."
        )


def _require_clear_withdrawals(sources: list[Dataset]) -> None:
    """In a dataset that was begun apart, a withdrawn id may be another person's."""
    for one, other in permutations(sources, 2):
        if one.manifest.details["id"] != other.manifest.details["id"]:
            withdrawn = Withdrawals(one.root)
            if found := [s.files for s in other.sessions if s.files in withdrawn]:
                raise TwodotError(
                    f"{name_some(found)} withdrew from {one.root}, but {other.root} has that id. "
                    "Nothing was merged. If it is the same person, withdraw them there too. If "
                    "not, keep the folders apart, and give both to `twodot analyze`."
                )


def _require_own_ids(one: Dataset, other: Dataset, withdrawn: Withdrawals) -> None:
    """An id may be in both only as the same person, copied from one to the other."""
    theirs = {s.files.participant.lower(): s.files for s in reversed(other.sessions)}
    their_sessions = {s.files.label: s.files for s in other.sessions}
    twice = []
    for files in (session.files for session in one.sessions if session.files not in withdrawn):
        if twin := their_sessions.get(files.label):
            if _are_different(files, twin):
                twice.append(files)
        elif (first := theirs.get(files.participant.lower())) and _is_first(one, files):
            twice.append(replace(files, session=first.session))
    if twice:
        raise TwodotError(
            f"{one.root} and {other.root} hold different sessions under the same id: "
            f"{name_some(twice)}. Nothing was merged. Keep the folders apart, and give both to "
            "`twodot analyze`. From now on, give each rig its own ids."
        )


def _are_different(one: SessionFiles, other: SessionFiles) -> bool:
    if not one.journal.exists() or not other.journal.exists():
        texts = [files.events.read_bytes() for files in (one, other) if files.events.exists()]
        return len(set(texts)) > 1
    return standing(one, other) is Standing.DIFFERENT


def _is_first(data: Dataset, files: SessionFiles) -> bool:
    return any(session.files == files and session.number == 1 for session in data.sessions)


def _require_own_slots(datasets: list[Dataset], first: Dataset, withdrawn: Withdrawals) -> None:
    histories: dict[str, row_changes.Changes] = {}
    for data in datasets:
        roster = Roster(data.root)
        for name in roster.people:
            if SessionFiles(data.root, name) not in withdrawn:
                histories[name] = histories.get(name, {}) | roster.changes(name)
    people: dict[str, Person] = {n: row_changes.latest_row(h) for n, h in histories.items()}
    if doubled := doubled_slots(people, first.design):
        raise TwodotError(
            f"Together, these folders would not be counterbalanced: {name_some(doubled)}. Nothing "
            "was merged. Exclude one of each pair, or keep the folders apart and give both to "
            "`twodot analyze`. From now on, give each rig its own first_slot in its rig file."
        )
