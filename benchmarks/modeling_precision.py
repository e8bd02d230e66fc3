"""How far bfloat16 moves each figure that `model` reports.

python -m benchmarks.modeling_precision SET BEHAVIOR [--model NAME] [--train SET]
"""

from pathlib import Path

import pandas as pd

from benchmarks.modeling_inputs import parser, raw_score, run_model, trial_set
from twodot.settings.difficulty import DifficultySettings
from twodot.settings.modeling import ModelingSettings


def main() -> None:
    arguments = parser(__doc__, "dinov2")
    arguments.add_argument("--train", type=Path)
    arguments.add_argument("--train-images", type=int, default=100)
    options = arguments.parse_args()
    trials, figures = trial_set(options), {}
    for precision in ("float32", "bfloat16"):
        metrics, predictions = run_model(
            options,
            trials,
            difficulty=DifficultySettings(enabled=False),
            settings=ModelingSettings(
                precision=precision, grouping={"max_images": options.train_images}
            ),
        )
        figures[precision] = {
            "object AUC, matched": metrics["object_auc_matched"],
            "object AUC": metrics["object_auc"],
            "grouping": metrics["grouping_accuracy"],
            **{
                f"raw {column}": raw_score(options.behavior, trials, values.to_numpy())
                for column, values in predictions.items()
            },
            **{
                f"AUC of {unit} {row['number']}": row["auc"]
                for unit in ("layer", "head")
                for row in metrics["details"].get(f"object_auc_by_{unit}", [])
            },
        }
    table = pd.DataFrame(figures, dtype=float).dropna()
    print(table.assign(moved=table["bfloat16"] - table["float32"]).round(4).to_string())


if __name__ == "__main__":
    main()
