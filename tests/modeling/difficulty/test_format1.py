"""Predictors that the first release fitted, beside what that release predicted with them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from twodot import modeling, open_trial_set
from twodot.settings.modeling import ModelingSettings

STORED = Path(__file__).parents[2] / "stored"


@pytest.mark.slow
@pytest.mark.parametrize("model", ["all-cues", "some-cues"])
def test_a_vits_predictor_gives_the_same_values(model, tmp_path, monkeypatch):
    for archive in ("format-1.zip", "format-1-difficulty.zip"):
        shutil.unpack_archive(STORED / archive, tmp_path)
    monkeypatch.chdir(tmp_path)
    settings = ModelingSettings(precision="float32")
    again = modeling.predict(Path(model), trials=open_trial_set(Path("set")), settings=settings)
    before = pd.read_csv(Path(model, "predicted.csv"))
    assert again["fit"].tolist() == before["fit"].tolist()
    assert again["prediction"].tolist() == pytest.approx(before["prediction"].tolist(), abs=0.02)
    assert again["p_same"].tolist() == pytest.approx(before["p_same"].tolist(), abs=1e-3)
