"""The trial explorer, which the behaviour report and the comparison both embed."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

import pandas as pd
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from twodot.files import plain, read_json, write_text
from twodot.geometry import DOT_COLUMNS

from ..cleaning import RULES, in_study
from ..responses import is_answered

DATA = "explorer.json"
_COLUMNS = (
    *("trial", "image", "relation", "distance", "n", "mean_rt_ms", "centered_rt_ms", "accuracy"),
    *(*DOT_COLUMNS, "width_px", "height_px", "center_category", "probe_category"),
)


def write_explorer_data(
    folder: Path, trials: pd.DataFrame, responses: pd.DataFrame, pictures: Mapping[str, str]
) -> None:
    """Save all that the explorer shows in the behaviour folder. `pictures` are data URIs."""
    answered = in_study(responses[is_answered(responses)])
    listed = pd.DataFrame(
        {
            "participant": answered["participant"],
            "rt_ms": answered["rt_ms"].round().astype(int),
            "dropped": answered["excluded"].map({**RULES, "": ""}),
        }
    ).to_numpy()
    table = trials.reset_index().reindex(columns=list(_COLUMNS)).round(3)
    data = {
        "trials": plain(table.to_dict("records")),
        "responses": {
            trial: listed[rows].tolist()
            for trial, rows in answered.groupby("trial").indices.items()
        },
        "pictures": dict(pictures),
    }
    write_text(folder / DATA, htmlsafe_json_dumps(data, separators=(",", ":")))


def explorer_html(behavior: Path, predictions: pd.DataFrame | None = None) -> Markup:
    """The explorer of a behaviour folder, with its style and script, to put in a page once.

    `predictions` has a row a trial id and a column a predictor; higher means slower.
    """
    data = read_json(behavior / DATA)
    ids = [trial["trial"] for trial in data["trials"]]
    columns = {} if predictions is None else predictions.reindex(ids).astype(float)
    data["predictors"] = [
        {"name": str(name), "values": plain(values.to_numpy())} for name, values in columns.items()
    ]
    style, body, script = (
        (files(__name__) / "templates" / f"explorer.{kind}").read_text("utf-8")
        for kind in ("css", "html", "js")
    )
    return Markup(
        f'<style>{style}</style>{body}<script type="application/json" id="explorer-data">'
        f"{htmlsafe_json_dumps(data, separators=(',', ':'))}</script><script>{script}</script>"
    )
