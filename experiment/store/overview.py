"""Where a study stands: each session's progress, the next slots, and the balance."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from twodot.errors import name_some
from twodot.formats.dataset import Dataset, Outcome, SessionFiles, read_dataset
from twodot.formats.dataset.layout import participants_on_disk, restore_advice, sessions_on_disk
from twodot.formats.dataset.people import (
    Withdrawals,
    given_factors,
    given_levels,
    withdraw_command,
)
from twodot.formats.manifest import Manifest

from .copies import places
from .copies.backup import missing_from
from .roster import Roster
from .slots import next_free, slots_taken

_GAZE_OUTCOMES = (Outcome.FIXATION_BREAK, Outcome.BLINK, Outcome.TRACK_LOSS)


@dataclass(frozen=True, repr=False)
class Status:
    """A dataset's state.

    Attributes
    ----------
    participants
        A row for each session, with its progress and the quality of its data.
    next_slots
        The next free slot for each combination of given levels; the key is "" without any.
    group_size
        The slots that make a full group, within each combination of given levels.
    whole_groups
        Groups whose sessions are all finished.
    same_hand
        Included participants, by the hand that answers "same".
    correct
        Their correct main trials, by condition.
    """

    manifest: Manifest
    participants: pd.DataFrame
    next_slots: dict[str, int]
    group_size: int
    whole_groups: int
    same_hand: dict[str, int]
    correct: dict[str, int]
    fixation_enforced: bool
    rig_changes: list[str]
    warnings: list[str]

    @property
    def next_slot(self) -> int:
        return min(self.next_slots.values())

    def __repr__(self) -> str:
        return f"<Status: {len(self.participants)} sessions, {self.whole_groups} full groups>"


def status(root: Path, *, first_slot: int = 1) -> Status:
    """Check a dataset, and give each session's progress and the balance of those included.

    Parameters
    ----------
    root
        The dataset's folder.
    first_slot
        The lowest slot that this rig gives out.

    Returns
    -------
    Status
        The tables and the warnings that `twodot status` prints.

    Examples
    --------
    >>> status(Path("data")).next_slot  # doctest: +SKIP
    13
    """
    data = read_dataset(root)
    design, roster, backups = data.design, Roster(root), places.own_backups(root)
    connected = [copy for copy in backups if copy.is_dir()]
    used = [
        "participant",
        "session",
        "status",
        "attempt",
        "outcome",
        "dropped_frames",
        *design.names,
    ]
    main = data.events.loc[data.events["phase"] == "main", used]
    rows = _session_rows(data, roster, main, backups)
    groups = design.cells(given_factors(design))
    group_size = design.group_size // len(groups)
    correct = main[(main["status"] == "included") & (main["outcome"] == Outcome.CORRECT)]
    counts = correct.value_counts(list(design.names)).to_dict()
    hands = Counter(person["same_hand"] for person in roster.included.values())
    return Status(
        data.manifest,
        pd.DataFrame(rows),
        {
            "-".join(levels.values()): next_free(slots_taken(roster, levels, connected), first_slot)
            for levels in groups
        },
        group_size,
        _whole_groups(roster, rows, group_size),
        {hand: hands[hand] for hand in ("left", "right")},
        {"-".join(cell.values()): counts.get(tuple(cell.values()), 0) for cell in design.cells()},
        data.fixation_enforced,
        data.rig_changes,
        [
            *data.notes,
            *_row_warnings(roster),
            *_session_warnings(data, rows),
            *_backup_warnings(data, connected),
        ],
    )


def _session_rows(
    data: Dataset, roster: Roster, main: pd.DataFrame, backups: list[Path]
) -> list[dict[str, Any]]:
    outcome = main["outcome"]
    scored = main[["participant", "session", "dropped_frames"]].assign(
        first=main["attempt"] == "1",  # a re-queued trial counts once
        correct=(outcome == Outcome.CORRECT).where(outcome.isin([Outcome.CORRECT, Outcome.ERROR])),
        broken=outcome.isin(_GAZE_OUTCOMES),
    )
    figures = (
        scored.astype({"correct": float})
        .groupby(["participant", "session"])
        .agg(
            trials=("first", "sum"),
            accuracy=("correct", "mean"),
            fixation_breaks=("broken", "mean"),
            dropped_frames=("dropped_frames", "sum"),
        )
    )
    by_session: dict[Any, Any] = figures.astype({"dropped_frames": int}).to_dict("index")
    none = {"trials": 0, "accuracy": float("nan"), "fixation_breaks": float("nan")}
    rows = []
    for session in data.sessions:
        files, journal = session.files, session.journal
        person = roster.people[files.participant]
        rows.append(
            {
                "participant": files.participant,
                "session": files.session or "",
                **{name: person.get(name) for name in data.design.varying("participant")},
                "slot": int(person["slot"]),
                "same_hand": person["same_hand"],
                "status": session.status,
                **by_session.get(
                    (files.participant, files.session or ""), none | {"dropped_frames": 0}
                ),
                "planned": journal.planned,
                "finished": journal.finished,
                "edf_on_host": journal.on_host(),
                "backed_up": (
                    not all(missing_from(files, copy) for copy in backups) if backups else None
                ),
            }
        )
    return rows


def _whole_groups(roster: Roster, rows: list[dict[str, Any]], size: int) -> int:
    design = roster.design
    done = Counter(r["participant"] for r in rows if r["finished"] and r["status"] == "included")
    members = Counter(
        ((int(person["slot"]) - 1) // size, *given_levels(person, design).values())
        for name, person in roster.included.items()
        if done[name] == design.n_cells(design.varying("session"))
    )
    return sum(count == size for count in members.values())


def _session_warnings(data: Dataset, rows: list[dict[str, Any]]) -> list[str]:
    warnings, unsaved = [], []
    for session, row in zip(data.sessions, rows, strict=True):
        files = session.files
        if session.status == "included" and files.journal.exists() and not row["finished"]:
            warnings.append(
                f"{files} is unfinished. Continue with `twodot run --resume`, or exclude them."
            )
        warnings += [
            f"{edf}.EDF of {files} is on the Host PC only. Run: twodot gaze {data.root} --fetch"
            for edf in row["edf_on_host"]
        ]
        if row["backed_up"] is False:
            unsaved.append(files)
    if unsaved:
        warnings.append(
            f"{name_some(unsaved, 20)} is not fully backed up, or the backup's drive isn't "
            f"connected. Run: twodot backup {data.root}"
        )
    return warnings


def _row_warnings(roster: Roster) -> list[str]:
    if not (older := [name for name in roster.present if roster.has_older_row(name)]):
        return []
    return [
        f"participants.tsv has an outdated row for {name_some(older)}: it may have been replaced "
        f"by an older copy. {restore_advice(roster.root)} If you changed the row on purpose, write "
        "something in its 'notes' column."
    ]


def _backup_warnings(data: Dataset, backups: list[Path]) -> list[str]:
    root, warnings = data.root, []
    withdrawn = Withdrawals(root, *backups)
    for copy in backups:
        theirs = [f for name in participants_on_disk(copy) for f in sessions_on_disk(copy, name)]
        if more := [f for f in theirs if f not in withdrawn and missing_from(f, root)]:
            warnings.append(
                f"The backup {copy} has more of {name_some(more)} than this folder, which is an "
                f"older copy, or one rig's part. {restore_advice(root)}"
            )
    left: set[SessionFiles] = set(withdrawn.still_in(root)) - set(Withdrawals(root).still_in(root))
    left |= {replace(files, root=root) for copy in backups for files in withdrawn.still_in(copy)}
    return warnings + [
        f"{files} withdrew, but some of their data are still there. To delete them, run: "
        f"{withdraw_command(files)}"
        for files in left
    ]
