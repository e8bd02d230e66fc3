"""The display PC's keyboard, with the time stamps of Psychtoolbox's queue."""

import sys
from collections.abc import Set
from typing import Any

from psychopy.hardware import keyboard

from twodot.errors import TwodotError
from twodot.settings.rig import ResponseSettings, common_key_name

from .station import Press

# PsychoPy calls both Shift keys "lshift" on Windows, and has no right Control key on macOS.
_CORRECTIONS = {"win32": {161: "rshift"}, "darwin": {228: "rctrl"}}
KEY_NAMES = {
    code: common_key_name(name)
    for code, name in (keyboard.keyNames | _CORRECTIONS.get(sys.platform, {})).items()
}


def check_key_names(responses: ResponseSettings) -> None:
    for key in (responses.left_key, responses.right_key):
        if key not in KEY_NAMES.values():
            words = sorted({name for name in KEY_NAMES.values() if len(name) > 1})
            raise TwodotError(
                f"The rig file's responses section names the key {key!r}, which this system "
                f"doesn't have. Use a letter, a digit, or one of: {', '.join(words)}."
            )


def _button(key: Any) -> str:
    return f"key:{KEY_NAMES.get(key.code, key.name)}"


class Keyboard:
    def __init__(self) -> None:
        self._keyboard = keyboard.Keyboard(backend="ptb")
        if self._keyboard.getBackend() != "ptb":
            raise TwodotError(
                "PsychoPy can't use Psychtoolbox for the keyboard, so key presses would be timed "
                'wrongly. Check that `python -c "import psychtoolbox"` works.'
            )
        self._keyboard.clearEvents()
        self._down: dict[int, Any] = {}  # by identity: a key press compares equal to its name

    def presses(self) -> list[Press]:
        # Building another Keyboard, as the calibration display does, turns this back on.
        device = self._keyboard.device
        device.muteOutsidePsychopy = False
        device.dispatchMessages()
        if not device.responses and not self._down:  # as on nearly every frame
            return []
        # PsychoPy lists keys that are down and keys that were let go apart, and a quick press is
        # only ever among the second.
        down = self._keyboard.getKeys(waitRelease=False, clear=False)
        released = self._keyboard.getKeys(waitRelease=True, clear=True)
        keys = {id(key): key for key in (*down, *released)}
        events = [Press(key.tDown, _button(key)) for i, key in keys.items() if i not in self._down]
        events += [Press(key.tDown + key.duration, _button(key), False) for key in released]
        self._down = {i: key for i, key in keys.items() if key.duration is None}
        return sorted(events, key=lambda press: press.time)

    def held(self) -> Set[str]:
        return {_button(key) for key in self._down.values()}
