"""The study in force for a run: the one that was given, or the one that the dataset remembers."""

from contextlib import suppress
from pathlib import Path

from twodot.console import say
from twodot.design import Design
from twodot.errors import TwodotError, name_some
from twodot.formats.dataset import Journal, open_manifest
from twodot.formats.dataset.layout import has_manifest
from twodot.formats.dataset.terms import stored_study
from twodot.settings import Rig, Study
from twodot.settings.base import differences, with_values

from .admission import Request, advising_restore, session_to_resume
from .roster import Roster


def study_in_force(root: Path, request: Request, given: Study | None) -> Study:
    """What `given` leaves unset is taken from the dataset, once that has a participant.

    What it sets otherwise is kept here, and refused by `admit`, which names the key.
    """
    if not has_manifest(root):
        return given or Study()
    roster, stored = Roster.complete(root), stored_study(open_manifest(root))
    person = roster.present.get(request.participant, {})
    is_pilot = request.pilot or person.get("status") == "pilot"
    if request.resume:
        with advising_restore(root):
            journal = Journal.read(session_to_resume(roster, request))
        if journal.opening:  # a pilot's study is their own
            design = Design(**journal.opening["terms"].get("design", {}))
            stored = stored.model_copy(update={"experiment": journal.settings, "design": design})
    elif is_pilot or not roster.included:
        if given is None and not is_pilot:
            _refuse_a_pilots_study(roster, stored)
        if given is not None:
            return given
    say(f"Study: as {root} remembers it.")
    if given is None:
        return stored
    sections = {name: getattr(given, name) for name in given.model_fields_set}
    chosen = given.experiment.model_dump(exclude_unset=True)
    sections["experiment"] = with_values(stored.experiment, chosen)
    sections["design"] = given.design.on_data(stored.design, root)
    return stored.model_copy(update=sections)


def _refuse_a_pilots_study(roster: Roster, stored: Study) -> None:
    """A pilot's settings may be the study's, or a short trial run's. Nothing tells which."""
    if not roster.present or any(p["status"] != "pilot" for p in roster.present.values()):
        return
    changes = differences(Study().experiment.as_run(), stored.experiment.as_run(), "experiment.")
    keys = [change.partition(" ")[0] for change in changes]
    keys += [f"design.factors.{name}" for name in stored.design.factors]
    if keys:
        raise TwodotError(
            f"{roster.root} holds only pilots, whose study file set {name_some(keys)}. The "
            "settings of this first real participant will hold for all later ones, so give the "
            "study file with --study."
        )


def latest_rig(root: Path) -> Rig | None:
    """The rig of the participant who was entered last, if their journal can tell."""
    roster = Roster(root)
    for name in reversed(roster.included):
        with suppress(TwodotError):
            return Journal.read(roster.sessions(name)[-1]).rig
    return None
