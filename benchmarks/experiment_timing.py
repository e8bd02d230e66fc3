"""Logged times against injected ones: RTs by device, aborts, and phases by refresh rate.

The Host's gamepad is the stand-in's. Keys are real X events, and the USB gamepad is SDL's virtual
one, both read while a real window draws; so this needs Linux with Xvfb.
Run from the repository's root; `chrt` keeps the X server from waiting for the software renderer:
chrt -r 2 xvfb-run -a -s "-screen 0 1024x768x24" chrt -o 0 python -m benchmarks.experiment_timing
"""

import io
import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing, redirect_stderr, redirect_stdout
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from tests.experiment.virtual_lab import Act, VirtualLab, make_rig, quick
from tests.sets import make_set
from twodot.experiment.checks.measures import CARD
from twodot.experiment.devices import stations
from twodot.experiment.devices.usb_pad import UsbPad
from twodot.experiment.station import Picture, clock_offset

PRESSES = 200
random = np.random.default_rng(0)


def session(acts, rig=None, **settings):
    with tempfile.TemporaryDirectory() as scratch:
        lab = VirtualLab(Path(scratch), rig, dict(enumerate(acts, 1)))
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            lab.run(make_set(Path(scratch, "set"), main=len(acts)), settings=quick(**settings))
        return lab, lab.events()


def report(device, errors_s):
    ms = 1000 * np.asarray(errors_s)
    print(
        f"{device:13} error: median {np.median(ms):+.2f} ms, worst {np.abs(ms).max():.2f} ms; "
        f"{(np.abs(ms) <= 1).sum()} of {len(ms)} within 1 ms"
    )


def host_pad():
    rts = random.uniform(0.2, 0.6, PRESSES)
    report("Host gamepad", session([Act(rt) for rt in rts])[1]["response_time"] - rts)


def stray_samples():
    times = random.uniform(0, 0.4, PRESSES)
    acts = [Act(gaze=lambda now, at=at: (35 * (at <= now < at + 0.001), 0)) for at in times]
    lab, events = session(acts)
    frames, delays_ms = [], []
    for at, shown in zip(times, lab.frames.values(), strict=True):
        cleared = next(flip for flip, picture in shown if picture is Picture.BLANK)
        arrived = shown[0][0] + at + 0.001 + lab.host.delay_ms / 1000
        frames.append(sum(arrived <= flip < cleared for flip, _ in shown))
        delays_ms.append(1000 * (cleared - shown[0][0] - at))
    print(
        f"one stray sample: {(events['outcome'] == 'fixation_break').sum()} of {PRESSES} abort; at "
        f"most {max(frames)} frame, drawn before it arrived, comes before the blank "
        f"({min(delays_ms):.0f} to {max(delays_ms):.0f} ms after the eye moved)"
    )


def phases():
    for hz in (60, 75, 100, 120, 144, 240):
        lab, _ = session([Act(2.05)], make_rig(refresh_hz=hz), fixation_ms=500, cue_ms=1000)
        fixation, cue, *flicker = (len(list(g)) for _, g in groupby(p for _, p in lab.frames[1]))
        print(
            f"{hz:3} Hz: fixation {fixation} frames, cue {cue}, half periods of "
            f"{sorted(set(flicker[:20]))}, mean flicker {10 * hz / sum(flicker[:20]):.2f} Hz"
        )


def read_while_drawing(window, buttons):
    times = []
    while len(times) < PRESSES:
        window.show(Picture.SCENE_WITH_DOTS)
        times += [press.time for press in buttons.presses() if press.down]
    return np.array(times) - clock_offset(window.now, time.perf_counter)


def keyboard(window):
    from twodot.experiment.devices.keyboard import Keyboard

    keys, pauses = Keyboard(), random.uniform(0.02, 0.04, PRESSES)
    command = [sys.executable, "-m", "benchmarks.experiment_typist", *map(str, pauses)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as typist:
        logged = read_while_drawing(window, keys)
        report("keyboard", logged - np.loadtxt(typist.stdout))


def usb_pad(window):
    pauses = random.uniform(0.02, 0.04, 2 * PRESSES)
    steps = [(pause_s, "button", 0, 1, 1 - at % 2) for at, pause_s in enumerate(pauses)]
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log.json")
        command = [sys.executable, "tests/experiment/virtual_pads.py", str(log), json.dumps(steps)]
        with closing(UsbPad(window, command)) as pad:
            logged = read_while_drawing(window, pad)
            window.wait(0.5)
        report("USB gamepad", logged - np.mean(json.loads(log.read_bytes())[::2], axis=1))


def main():
    phases()
    stray_samples()
    host_pad()
    photo = Image.new("RGB", CARD.size, "grey")
    with closing(stations.open_window(make_rig(), quick(), lambda _: photo, "test")) as window:
        window.paced = True
        window.load(CARD)
        keyboard(window)
        usb_pad(window)


if __name__ == "__main__":
    main()
