"""How long does `twodot analyze` take, from a cold start to the full report?

Times the authors' table, and that table with ten simulated variants of each participant.

    python benchmarks/analysis_report.py test_data_grouping_with_all_beh.xls [--images DIR]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd


def seconds(out: Path, *arguments: object) -> float:
    command = [sys.executable, "-m", "twodot", "analyze", *map(str, arguments), "--out", str(out)]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    elapsed = time.perf_counter() - start
    assert json.loads((out / "results.json").read_bytes())["mixed_model"]["slopes"]
    return elapsed


def tenfold(table: Path) -> pd.DataFrame:
    """Each participant ten times, at a new speed and with new noise."""
    wide, random = pd.read_excel(table, engine="calamine"), np.random.default_rng(0)
    people = [name for name in wide if f"{name}_p" in wide]
    columns = {name: wide[name] for name in wide if not name.startswith("CG")}
    for name in people:
        for copy in range(10):
            factor = random.lognormal(random.normal(0, 0.05), 0.1, len(wide))
            columns[f"{name}{copy}"] = (wide[name] * factor).round().where(wide[name] > 0, -1)
            columns[f"{name}{copy}_p"] = wide[f"{name}_p"]
    return pd.DataFrame(columns).convert_dtypes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--images", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out, large = Path(scratch, "out"), Path(scratch, "720.csv")
        base = min(seconds(out, arguments.table) for _ in range(3))
        print(f"72 participants, best of 3:   {base:5.1f} s", flush=True)
        if arguments.images:
            options = ["--images", arguments.images, "--skip-missing"]
            pictured = min(seconds(out, arguments.table, *options) for _ in range(3))
            print(f"with pictures, best of 3:     {pictured:5.1f} s", flush=True)
        tenfold(arguments.table).to_csv(large, index=False)
        slow = seconds(out, large)
        print(f"720 participants (simulated): {slow:5.1f} s, {slow / base:.1f} times the first")


if __name__ == "__main__":
    main()
