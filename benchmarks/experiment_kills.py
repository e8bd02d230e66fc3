"""Kill sessions 200 times at random moments, resume them, and count what was lost.

Run from the repository's root: python -m benchmarks.experiment_kills
"""

import tempfile
from pathlib import Path

from tests.experiment.kills import kill_and_resume
from tests.sets import make_set

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make_set(Path(scratch, "set"), main=24)
        for name, count in kill_and_resume(Path(scratch), kills=200, seed=0).items():
            print(f"{name}: {count}")
