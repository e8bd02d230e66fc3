"""Adding to one copy of a dataset all that another has, and taking nothing away from it.

A file is replaced only by one that continues it, or after the old one has been kept.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from twodot.errors import TwodotError
from twodot.files import is_clutter
from twodot.formats.dataset import (
    MANIFEST_FOLDER,
    PARTICIPANTS,
    SessionFiles,
    open_manifest,
)
from twodot.formats.dataset.journal import whole_lines
from twodot.formats.dataset.layout import SOURCE, sessions_on_disk
from twodot.formats.dataset.people import FORMAT_1_WITHDRAWN, Withdrawals
from twodot.formats.manifest import MANIFEST

from .. import row_changes
from ..locks import roster_lock
from ..roster import Roster, mark_withdrawn
from .keeping import begins_with, copy_verified, is_whole, keep, kept_folder, rebuild_events
from .places import LEDGER
from .rows import catch_up, has_included, readable_roster, row_histories
from .standing import Standing, describe, first_record, standing

LARGE_BYTES = 100_000
_JOINED_NOT_COPIED = (PARTICIPANTS, f"{MANIFEST_FOLDER}/{MANIFEST}", FORMAT_1_WITHDRAWN)


@dataclass
class Growth:
    """Adds `source` to `target`. Where two files differ, `restoring` says which is trusted.

    A recording never changes, so the backup's, which was verified, is the trusted one. Other
    files, such as a README, are edited in the dataset, and the dataset's is the later one.
    """

    source: Path
    target: Path
    restoring: bool = False  # the source is the backup
    merging: bool = False  # the target has a manifest and a README of its own
    only: str | None = None  # leave all other participants as they are
    verify: str | None = None  # compare only this participant's large files by more than size
    overrule: bool = False  # take the source's session where the two are different
    changed: list[Path] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # where the source has less
    conflicts: list[str] = field(default_factory=list)  # where each has a session of its own

    def run(self) -> "Growth":
        if not self.restoring:  # so that a later edit by hand counts as later
            with suppress(TwodotError, OSError), roster_lock(self.source):
                Roster(self.source).store_changes()
        with roster_lock(self.target):
            self._withdrawn = Withdrawals(self.source, self.target)
            if not self.merging:
                self._add_manifest()
            mark_withdrawn(self.target, self._withdrawn.marks)
            for path in self._shared_files():
                self._add_file(path, None, trusted=not (self.restoring or self.merging))
            self._add_people()
        return self

    def _add_people(self) -> None:
        histories, roster = row_histories(self.source), readable_roster(self.target)
        for name in histories:
            has_withdrawn = SessionFiles(self.source, name) in self._withdrawn
            if self.only in (None, name) and not has_withdrawn and self._add_participant(name):
                roster.adopt(name, histories[name])
        catch_up(roster)
        if roster.people or (self.source / PARTICIPANTS).exists():
            roster.write()

    def _add_manifest(self) -> None:
        """It changes only as the first participant who is no pilot fixes the study."""
        name = Path(MANIFEST_FOLDER, MANIFEST)
        try:
            open_manifest(self.target)
        except TwodotError:
            trusted = True
        else:
            trusted = has_included(self.source) and not has_included(self.target)
        self._add_file(self.source / name, None, trusted=trusted)

    def _shared_files(self) -> Iterator[Path]:
        folders = (MANIFEST_FOLDER, LEDGER, f"{SOURCE}/images")
        paths = [*self.source.iterdir(), *_files_in(*(self.source / name for name in folders))]
        for path in filter(_is_data, paths):
            if path.relative_to(self.source).as_posix() not in _JOINED_NOT_COPIED:
                yield path

    def _add_participant(self, name: str) -> bool:
        """False if the target has another person under this id."""
        person, same_person = SessionFiles(self.source, name), True
        sessions = sessions_on_disk(self.source, name)
        for files in sessions:
            if files not in self._withdrawn:
                same_person &= self._add_session(files)
        rows = _files_in(person.source / row_changes.FOLDER)
        if not same_person:
            for path in rows:
                keep(path, kept_folder(self.target, replace(person, root=self.target)))
        elif person not in sessions:
            in_sessions = _files_in(*(folder for files in sessions for folder in files.folders()))
            for path in set(_files_in(*person.folders())) - {*rows, *in_sessions}:
                self._add_file(path, person, trusted=not self.restoring)
        return same_person

    def _add_session(self, ours: SessionFiles) -> bool:
        """False if the target's session under this id began as another one."""
        theirs = replace(ours, root=self.target)
        state = standing(ours, theirs)
        if state is Standing.DIFFERENT and not self.overrule:
            self.conflicts.append(
                f"There are two different sessions of {ours}. In {self.source}: {describe(ours)}. "
                f"In {self.target}: {describe(theirs)}. The second stays in place, and a copy of "
                f"the first is kept in {self._keep_session(ours, theirs)}."
            )
            return first_record(ours) == first_record(theirs)
        if state is Standing.DIFFERENT:
            self._keep_session(theirs, theirs)
            state = Standing.AHEAD
        self._add_journal(ours, theirs, state)
        self._add_events(ours, theirs, state)
        is_later = state is Standing.AHEAD or (state is Standing.SAME and not self.restoring)
        done = {ours.journal, ours.events, *_files_in(ours.source / row_changes.FOLDER)}
        for path in _files_in(*ours.folders()):
            if path not in done:
                is_recording = path.suffix.lower() == ".edf"
                self._add_file(path, ours, trusted=self.restoring if is_recording else is_later)
        has_changed = theirs.journal in self.changed or theirs.events in self.changed
        if has_changed and not is_whole(theirs):
            rebuild_events(theirs)
        return True

    def _add_journal(self, ours: SessionFiles, theirs: SessionFiles, state: Standing) -> None:
        if state is Standing.AHEAD or (ours.journal.exists() and not theirs.journal.exists()):
            self._replace(ours.journal, theirs.journal, theirs)
        elif state is Standing.BEHIND:
            self._fault(ours.journal, "is missing, cut short or older")
        elif state is Standing.DAMAGED:
            keep(ours.journal, kept_folder(self.target, theirs))
            self._fault(ours.journal, "is damaged")

    def _add_events(self, ours: SessionFiles, theirs: SessionFiles, state: Standing) -> None:
        if ours.events.exists() and theirs.events.exists():
            if ours.events.read_bytes() != theirs.events.read_bytes():
                self._choose_events(ours, theirs, state)
        elif ours.events.exists():
            self._replace(ours.events, theirs.events, theirs)
        elif theirs.events.exists():
            self._fault(ours.events, "is missing")

    def _choose_events(self, ours: SessionFiles, theirs: SessionFiles, state: Standing) -> None:
        adds_nothing = begins_with(theirs.events, ours.events)
        if state not in (Standing.SAME, Standing.AHEAD) or not is_whole(ours):
            if not adds_nothing:
                keep(ours.events, kept_folder(self.target, theirs))
            if state is Standing.SAME:
                self._fault(ours.events, "is cut short or damaged")
            return
        # Two whole files differ if one was sorted, or has a column of the lab's own.
        is_later = state is Standing.AHEAD or not self.restoring
        if not is_whole(theirs) or (is_later and not adds_nothing):
            self._replace(ours.events, theirs.events, theirs)

    def _keep_session(self, files: SessionFiles, owner: SessionFiles) -> Path:
        """Keep a whole session in one folder."""
        folder = kept_folder(self.target, owner)
        tag = hashlib.sha256(whole_lines(files.journal)).hexdigest()[:8]
        for path in filter(_is_data, [*files.source.glob("*"), *files.beh.glob("*")]):
            keep(path, folder, tag)
        return folder / tag

    def _add_file(self, path: Path, owner: SessionFiles | None, *, trusted: bool) -> None:
        copy = self.target / path.relative_to(self.source)
        owner = owner and replace(owner, root=self.target)
        if not copy.exists():
            self._replace(path, copy, owner)
            return
        size, thorough = path.stat().st_size, self.verify in (None, owner and owner.participant)
        if size == copy.stat().st_size and size > LARGE_BYTES and not thorough:
            return
        is_raw = owner is not None and path.parent == replace(owner, root=self.source).source
        if begins_with(copy, path):
            if is_raw and size < copy.stat().st_size:
                self._fault(path, "is cut short or older")
        elif trusted or begins_with(path, copy):
            self._replace(path, copy, owner)
        elif not self.restoring:
            keep(path, kept_folder(self.target, owner))
            if is_raw:
                self._fault(path, "has changed since it was backed up")

    def _replace(self, path: Path, copy: Path, owner: SessionFiles | None) -> None:
        if copy.exists() and not begins_with(path, copy):
            keep(copy, kept_folder(self.target, owner))
        copy_verified(path, copy)
        self.changed.append(copy)

    def _fault(self, path: Path, problem: str) -> None:
        self.faults.append(f"{path} {problem}. The copy in {self.target} is the one to trust.")


def _is_data(path: Path) -> bool:
    return path.is_file() and not path.name.startswith(".") and not is_clutter(path)


def _files_in(*folders: Path) -> list[Path]:
    """Hidden folders hold only what a program was writing when it stopped."""
    return [
        path
        for folder in folders
        for path in sorted(folder.rglob("*"))
        if _is_data(path) and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    ]
