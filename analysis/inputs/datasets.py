"""A dataset that `twodot run` or `twodot simulate` wrote."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from twodot.console import say
from twodot.design import Design
from twodot.errors import TwodotError, name_some
from twodot.formats.dataset import (
    PARTICIPANTS,
    Dataset,
    events_path,
    is_dataset,
    open_manifest,
    read_dataset,
)
from twodot.formats.dataset.people import Withdrawals
from twodot.formats.dataset.terms import felt_rig, stored_settings, stored_study
from twodot.settings.analysis import AnalysisSettings
from twodot.settings.base import disagreements, toml_value, with_values
from twodot.settings.study import Study

from ..responses import DEMOGRAPHICS, OUTCOMES, complete, is_answered
from .source import Procedure, Source


def dataset_around(path: Path) -> Path | None:
    """The dataset that a path is, or is a participant's part of."""
    if is_dataset(path):
        return path
    full = path.resolve()
    inside = (f.parent for f in [full, *full.parents][:4] if f.name.startswith("sub-"))
    return next(filter(is_dataset, inside), None)


def remembered_settings(paths: Iterable[Path], study: Study) -> AnalysisSettings:
    """The study's analysis settings or, without a study file, those that the datasets remember.

    A study whose [experiment] disagrees with a dataset is some other study, and is refused.
    """
    roots, remembered = list(dict.fromkeys(filter(None, map(dataset_around, paths)))), []
    for root in roots:
        manifest = open_manifest(root)
        stored = stored_settings(manifest.settings["experiment"])
        in_force = with_values(stored, {"flicker_hz": stored.shown_flicker_hz})
        changes = disagreements(in_force, study.experiment, "experiment.")
        if changes := [
            c for c in changes if not c.startswith(("experiment.texts", "experiment.seed"))
        ]:
            raise TwodotError(
                f"The study file disagrees with {root}: {name_some(changes)}. Correct the study "
                "file, or remove those lines: the dataset remembers its own settings."
            )
        remembered.append(stored_study(manifest).analysis)
    if study.model_fields_set or not remembered:
        return study.analysis
    if any(settings != remembered[0] for settings in remembered):
        each = "".join(
            f"\n  {root}: {_as_toml(settings)}"
            for root, settings in zip(roots, remembered, strict=True)
        )
        raise TwodotError(
            f"These datasets remember different [analysis] settings:{each}\nWrite all that should "
            "apply under [analysis] in a study file, and give it with --study. Only those in the "
            "file will be used."
        )
    if chosen := remembered[0].model_dump(exclude_defaults=True):
        say(f"The dataset remembers these [analysis] settings: {name_some(chosen, 20)}.")
    return remembered[0]


def _as_toml(settings: AnalysisSettings) -> str:
    chosen = settings.model_dump(mode="json", exclude_defaults=True)
    return "; ".join(f"{key} = {toml_value(v)}" for key, v in chosen.items()) or "the defaults"


def read_responses(path: Path, root: Path, design: Design, roots: Iterable[Path]) -> Source:
    """Read `path`, which is the dataset `root` or a part of it. `roots` are all datasets given."""
    dataset = read_dataset(root)
    design = design.on_data(dataset.design, root)
    # Whoever has withdrawn from one copy of the dataset has withdrawn from all.
    identity = dataset.manifest.details["id"]
    withdrawn = Withdrawals(*(r for r in roots if open_manifest(r).details["id"] == identity))
    wanted = path.resolve()
    sessions = [
        session
        for session in dataset.sessions
        if session.files not in withdrawn
        and (path == root or session.files.events.resolve().is_relative_to(wanted))
    ]
    labels = {(session.files.participant, session.files.session or "") for session in sessions}
    events = dataset.events
    events = events[pd.MultiIndex.from_frame(events[["participant", "session"]]).isin(labels)]
    if events.empty:
        raise TwodotError(f"{path} holds no trials yet. Run a participant first.")
    people = dataset.participants.set_index("participant")
    rows = _responses(dataset, events, people)
    notes = [*dataset.notes, *dataset.rig_changes]
    present = set(rows["participant"])
    if empty := sorted({participant for participant, _ in labels} - present):
        notes.append(f"{root.name} holds no trials of {name_some(empty)}.")
    rigs = {s.files.participant: felt_rig(s.journal.rig) for s in sessions if s.journal.opening}
    return Source(
        root,
        "a twodot dataset",
        complete(rows, design),
        design,
        files=[root / PARTICIPANTS, *filter(Path.exists, (s.files.events for s in sessions))],
        people=people,
        procedure=Procedure(dataset.settings, dataset.fixation_enforced, rigs),
        shown=(
            dataset.manifest.inputs["trials"],
            dataset.manifest.details["terms"]["the image files"],
        ),
        notes=notes,
    )


def _responses(dataset: Dataset, events: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    of_the_person = [name for name in ("same_hand", *DEMOGRAPHICS) if name in people]
    flags = [
        name
        for name in ("onset_uncertain", "fixation_enforced", "fixation_broken")
        if name in events
    ]
    rows = events.assign(
        rt_ms=(events["response_time"] * 1000).round(6),
        order=events.groupby("participant").cumcount() + 1,
        origin=dataset.manifest.origin or "real",
        synthetic_images=int(dataset.manifest.synthetic_images),
        **{name: events["participant"].map(people[name]) for name in of_the_person},
        **{name: events[name].isin([1, "1"]).astype(int) for name in flags},
    )
    broken = ~rows["outcome"].isin(OUTCOMES) | (is_answered(rows) & rows["rt_ms"].isna())
    if broken.any():  # of a dataset without journals
        row = rows[broken].iloc[0]
        raise TwodotError(
            f"{events_path(dataset.root, row['participant'], row['session'] or None)}, trial "
            f"{row['trial']}: the outcome {row['outcome']!r} is unknown, or lacks its response "
            "time. Restore the file from a backup."
        )
    return rows if rows["session"].any() else rows.drop(columns="session")
