"""Presses F on the X screen after each pause given, and prints when. `experiment_timing` runs it.

It is a process of its own, with raised priority, so that a key leaves when it says it does.
"""

import sys
import time

from psychopy.platform_specific import rush
from Xlib import X, display
from Xlib.ext import xtest


def main():
    server = display.Display()
    key = server.keysym_to_keycode(ord("f"))
    rush(True)
    for pause_s in map(float, sys.argv[1:]):
        for kind in (X.KeyRelease, X.KeyPress):
            time.sleep(pause_s)
            xtest.fake_input(server, kind, key)
            sent_at = time.perf_counter()
            server.flush()
        print(sent_at)
    server.sync()


if __name__ == "__main__":
    main()
