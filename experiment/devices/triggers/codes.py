"""The table of trigger codes, which follows from the design."""

from typing import NamedTuple

from twodot.design import Design
from twodot.errors import TwodotError

# Codes rise through a trial, so a reader that looks only for steps up, as MNE does, misses none.
BEFORE_SCENE = {"fixation": 1, "cue": 2}
FIRST_SCENE_CODE = 11
AFTER_SCENE = {"mask": 250, "response": 251}
MAX_CONDITIONS = AFTER_SCENE["mask"] - FIRST_SCENE_CODE


class Code(NamedTuple):
    """A trigger `code`, its `event`, and the `condition`, which only a scene's code tells."""

    code: int
    event: str
    condition: str | None = None


def code_table(design: Design) -> list[Code]:
    """List every trigger code that a study can send, in rising order.

    Parameters
    ----------
    design
        The study's design. Each of its conditions gets a code for the scene.

    Returns
    -------
    list of Code
        Each has `code` (1 to 255), `event`, and for a scene its `condition`.

    Examples
    --------
    >>> code_table(Design())[2]
    Code(code=11, event='scene', condition='same-close')
    """
    if (count := len(design.conditions)) > MAX_CONDITIONS:
        raise TwodotError(
            f"The design has {count} conditions, but there are trigger codes for only "
            f'{MAX_CONDITIONS}. Use fewer factors or levels, or set triggers.device to "none".'
        )
    scenes = enumerate(design.conditions, FIRST_SCENE_CODE)
    return [
        *(Code(code, event) for event, code in BEFORE_SCENE.items()),
        *(Code(code, "scene", condition) for code, condition in scenes),
        *(Code(code, event) for event, code in AFTER_SCENE.items()),
    ]
