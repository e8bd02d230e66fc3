"""The participant's screen, in PsychoPy."""

import functools
import time
from collections.abc import Callable
from typing import Any

from PIL import Image, ImageDraw
from psychopy import core, event, logging, visual

from twodot.geometry import DOT_CORE_RADIUS_PX, DOT_RADIUS_PX, Point, dot_sprite
from twodot.settings.experiment import Texts
from twodot.settings.rig import DisplaySettings

from ..layout import Layout, image_scale
from ..plan import Trial
from ..station import Picture


class Window:
    """Everything in a trial is a bitmap that lands on whole screen pixels."""

    def __init__(
        self,
        display: DisplaySettings,
        texts: Texts,
        load_image: Callable[[Trial], Image.Image],
        *,
        full_screen: bool,
        banner: str = "",
    ) -> None:
        logging.console.setLevel(logging.ERROR)
        self.window = visual.Window(
            (display.width_px, display.height_px),
            fullscr=full_screen,
            screen=display.screen,
            allowGUI=not full_screen,
            color="white",
            units="pix",
            title="twodot",
            checkTiming=False,
            autoLog=False,
            gammaErrorPolicy="ignore",  # no gamma is set
        )
        self.window.mouseVisible = not full_screen
        self.size = int(self.window.clientSize[0]), int(self.window.clientSize[1])
        self.refresh_hz = display.refresh_hz
        self.paced = False  # sleep out each frame, where flips don't wait for a refresh
        self._display, self._texts, self._load_image = display, texts, load_image
        self._banner = banner
        self._due = 0.0
        self._mouse = event.Mouse(win=self.window)
        # Kept, since PsychoPy frees little of a text that is dropped.
        self._text = functools.lru_cache(maxsize=64)(self._make_text)

        scale = image_scale(display)
        dot = Image.fromarray(dot_sprite(DOT_RADIUS_PX * scale, DOT_CORE_RADIUS_PX * scale))
        self._center, self._probe, self._scene = (self._bitmap(dot) for _ in range(3))
        self._target = self._bitmap(_target_sprite(round(10 * scale)))
        scene = [self._scene]
        if side := display.photodiode_px:
            scene.append(patch := self._bitmap(Image.new("RGB", (max(side, 2),) * 2)))
            self._place(patch, 0, 0)
        self._stimuli = {
            Picture.BLANK: [],
            Picture.TARGET: [self._target],
            Picture.CENTER_DOT: [self._center],
            Picture.BOTH_DOTS: [self._center, self._probe],
            Picture.SCENE: scene,
            Picture.SCENE_WITH_DOTS: [*scene, self._center, self._probe],
        }

    def _bitmap(self, image: Image.Image) -> Any:
        return visual.ImageStim(self.window, image, size=image.size, autoLog=False)

    def _place(self, bitmap: Any, left: int, top: int) -> None:
        """PsychoPy counts from the middle of the screen to the middle of a stimulus, y up."""
        width, height = bitmap.size
        bitmap.pos = left + (width - self.size[0]) / 2, (self.size[1] - height) / 2 - top

    def _place_on(self, bitmap: Any, pixel: Point) -> None:
        reach = round(bitmap.size[0]) // 2
        self._place(bitmap, pixel[0] - reach, pixel[1] - reach)

    def now(self) -> float:
        return float(core.getTime())

    def wait(self, seconds: float) -> None:
        until = self.now() + seconds
        while True:
            self.window.winHandle.dispatch_events()  # or the system takes the window for hung
            if (left := until - self.now()) <= 0:
                return
            time.sleep(min(left, 0.02))

    def load(self, trial: Trial) -> None:
        layout = Layout.of(trial.size, self._display)
        size = layout.width, layout.height
        self._scene.image = self._load_image(trial).resize(size, Image.Resampling.LANCZOS)
        self._scene.size = size
        self._place(self._scene, layout.left, layout.top)
        self._place_on(self._target, layout.to_screen(trial.center))
        self._place_on(self._center, layout.to_screen(trial.center))
        self._place_on(self._probe, layout.to_screen(trial.probe))
        # A driver finishes an upload at the first draw: let that be this one, which nobody sees.
        self.draw(Picture.SCENE_WITH_DOTS)
        self.window.clearBuffer()

    def draw(self, picture: Picture) -> None:
        self.window.clearAutoDraw()  # a calibration that was broken off leaves its help text on
        for stimulus in self._stimuli[picture]:
            stimulus.draw()

    def show(self, picture: Picture) -> float:
        self.draw(picture)
        if self.paced:
            now = self.now()
            self._due = max(self._due + 1 / self.refresh_hz, now)
            time.sleep(self._due - now)
        return float(self.window.flip())

    def show_text(self, text: str, footer: str = "") -> None:
        self._text(text, small=False).draw()
        if footer := "\n".join(filter(None, (self._banner, footer))):
            self._text(footer, small=True).draw()
        self.window.flip()

    def _make_text(self, text: str, *, small: bool) -> Any:
        width, height = self.size
        stimulus = visual.TextStim(
            self.window,
            text,
            font=self._texts.font,
            languageStyle=self._texts.direction,
            color="dimgrey" if small else "black",
            height=height / (52 if small else 30),
            pos=(0, -0.45 * height if small else 0),
            wrapWidth=0.8 * width,
            autoLog=False,
        )
        while stimulus.boundingBox[1] > 0.8 * height and stimulus.height > 8:
            stimulus.height *= 0.9
        return stimulus

    def mouse_position(self) -> tuple[float, float]:
        x, y = self._mouse.getPos() / self.window.getContentScaleFactor()
        return float(self.size[0] / 2 + x), float(self.size[1] / 2 - y)

    def close(self) -> None:
        self._text.cache_clear()
        self._stimuli.clear()
        del self._center, self._probe, self._scene, self._target  # while their context lives
        self.window.close()


def _target_sprite(radius_px: int) -> Image.Image:
    sprite = Image.new("RGBA", (2 * radius_px + 1,) * 2)
    for radius, color in ((radius_px, "black"), (radius_px // 4, "white")):
        ImageDraw.Draw(sprite).ellipse([radius_px - radius] * 2 + [radius_px + radius] * 2, color)
    return sprite
