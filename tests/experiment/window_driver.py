"""Runs `twodot` in a real window, as a person would: it looks at pixels, and uses xdotool.

PsychoPy binds to its display when imported, so this is a process of its own. Arguments: a file for
what was seen, a script as JSON, and the command line.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image
from psychopy import core, visual
from psychopy.hardware import keyboard

from twodot.cli import main
from twodot.experiment.devices.window import Window
from twodot.geometry import with_dots


def xdotool(*words):
    subprocess.run(["xdotool", *map(str, words)], check=True)


def keys_are_queued():
    return any(
        b.dev.flush(flush_type=keyboard._ptb_flush_type) for b in keyboard._keyBuffers.values()
    )


def read_frame(window):
    window.getMovieFrame("back")
    return np.asarray(window.movieFrames.pop())


class Person:
    """The script has an entry a trial: {"<picture> <its nth frame>": [xdotool's words]}."""

    def __init__(self, script):
        self.script, self.trials, self.texts = script, [], []
        self.expected, self.pending, self.due = {}, None, 0

    def load(self, window, trial):
        """What each picture must look like, worked out without the code that draws it."""
        image = window._load_image(trial)
        left, top = (1024 - image.width) // 2, (768 - image.height) // 2
        white = Image.new("RGB", (1024, 768), "white")
        scene = white.copy()
        scene.paste(image, (left, top))
        center, probe = ((left + x, top + y) for x, y in (trial.center, trial.probe))
        pictures = {
            "center": with_dots(white, center),
            "both": with_dots(white, center, probe),
            "on": with_dots(scene, center, probe),
            "off": scene,
            "blank": white,
        }
        self.expected = {name: picture.tobytes() for name, picture in pictures.items()}
        self.center, self.counts = center, {}
        self.trials.append({"relation": trial.relation, "frames": [], "acts": []})

    def flip(self, window, flip):
        frame = read_frame(window)
        flipped_at = float(flip(window))
        if not self.expected:
            return flipped_at
        pixels, trial = frame.tobytes(), self.trials[-1]
        name = next((name for name, known in self.expected.items() if known == pixels), "other")
        if name == "other":
            rows, columns = np.nonzero(frame[:, :, 0] < 255)
            name = "target" if (columns.mean(), rows.mean()) == self.center else name
        trial["frames"].append(name)
        self.counts[name] = count = self.counts.get(name, 0) + 1
        if (name, count) == ("target", 1):
            x, y = self.center
            xdotool("mousemove", x + 9, y, "mousemove", x + 2, y - 3, "key", "space")
        if (name, count) == ("on", 1):
            trial["scene_at"] = flipped_at
        if words := self.script[len(self.trials) - 1].get(f"{name} {count}"):
            before = float(core.getTime())
            xdotool(*words)
            while "key" in words[0] and not keys_are_queued():
                time.sleep(0.001)
            trial["acts"].append([before, float(core.getTime())])
            time.sleep(0.1)  # a stamp from the next poll would be this late
        return flipped_at

    def read(self, text, footer):
        self.texts.append(text)
        self.expected, self.due = {}, time.monotonic() + 0.35
        keys = {"Paused": "q", "Quit?": "y", "Operator": "space"}
        self.pending = next((key for words, key in keys.items() if words in text + footer), None)

    def wait(self):
        if self.pending and not self.expected and time.monotonic() > self.due:
            xdotool("key", self.pending)
            self.due = time.monotonic() + 0.5


def before(owner, name, hook):
    original = getattr(owner, name)

    def wrapped(self, *arguments):
        hook(self, *arguments)
        return original(self, *arguments)

    setattr(owner, name, wrapped)


if __name__ == "__main__":
    person, real_flip = Person(json.loads(sys.argv[2])), visual.Window.flip
    before(Window, "load", person.load)
    before(Window, "show_text", lambda _, text, footer="": person.read(text, footer))
    before(Window, "wait", lambda *_: person.wait())
    with patch.object(visual.Window, "flip", lambda window: person.flip(window, real_flip)):
        main(sys.argv[3:])
    seen = {"trials": person.trials, "texts": person.texts}
    Path(sys.argv[1]).write_text(json.dumps(seen), encoding="utf-8")
