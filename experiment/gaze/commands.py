"""`twodot gaze`."""

from pathlib import Path

import twodot
from twodot import experiment, extras
from twodot.console import say, warn
from twodot.errors import TwodotError


def gaze(
    data: Path,
    /,
    *,
    trials: Path | None = None,
    participant: str | None = None,
    session: str | None = None,
    fetch: bool = False,
    rig: Path | None = None,
) -> None:
    """Measure each trial's gaze, check it against the log, and write BIDS gaze files.

    Parameters
    ----------
    data
        The dataset's folder, with its EDF or ASC files.
    trials
        The trial set that was run. Its masks are needed to count fixations on each dot's object.
    participant
        Only this participant.
    session
        Only this session.
    fetch
        First fetch the EDF files that are still on the Host PC. Not while a session runs.
    rig
        The rig file, for --fetch; rig.toml in this folder if none is given.
    """
    trial_set = twodot.open_trial_set(trials) if trials else None
    if fetch:
        from ..session.launch import fetch_missing
        from ..session.rig_file import RIG_FILE
        from .convert import require_tracker

        require_tracker(data)
        extras.require("experiment")
        if rig is None and not RIG_FILE.exists():
            raise TwodotError("--fetch needs the tracker's address. Give the rig file with --rig.")
        fetch_missing(data, experiment.load_rig(rig))
    reports = experiment.convert_gaze(
        data, participant=participant, session=session, trials=trial_set
    )
    for report in reports:
        (warn if report.n_in_doubt else say)(str(report))
    for note in dict.fromkeys(note for report in reports for note in report.notes):
        warn(note)
