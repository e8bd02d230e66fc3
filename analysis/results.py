"""All of a study's results, and for each that the data can't give, the reason."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from twodot.conditions import CONDITIONS
from twodot.errors import TwodotError, name_some
from twodot.settings.analysis import AnalysisSettings

from .cleaning import RULES, clean, in_study, kept_of
from .inputs import Inputs
from .responses import condition_of
from .statistics import accuracy, covariates, quality, trials
from .statistics.anova import anova
from .statistics.base import NotEnough, Result
from .statistics.contrasts import contrasts
from .statistics.means import condition_means
from .statistics.mixed import mixed_model
from .statistics.sensitivity import sensitivity


@dataclass(frozen=True)
class Findings:
    results: Result  # what results.json holds
    responses: pd.DataFrame  # every trial, with `excluded`
    trials: pd.DataFrame
    participants: pd.DataFrame


def find(inputs: Inputs, settings: AnalysisSettings) -> Findings:
    cleaned = clean(inputs.responses, settings)
    kept, study = kept_of(cleaned), in_study(cleaned)
    if kept.empty:
        counts = cleaned["excluded"].value_counts()
        dropped = ", ".join(f"{RULES[str(rule)].lower()}: {n}" for rule, n in counts.items())
        raise TwodotError(
            f"No response is left to analyse ({dropped}). Check the input and the settings."
        )
    answers = accuracy.scored(study)
    design = inputs.design[inputs.design.index.isin(study["trial"].unique())]
    by_trial = trials.trial_table(design, kept, answers)
    people = quality.participant_table(cleaned)
    tested = kept.assign(rt_ms=np.log(kept["rt_ms"])) if settings.log_rt else kept
    parts: dict[str, Callable[[], object]] = {
        "conditions": lambda: condition_means(kept),
        "anova": lambda: anova(tested, "participant"),
        "anova_by_image": lambda: anova(tested, "image"),
        "contrasts": lambda: contrasts(kept, log_rt=settings.log_rt),
        "mixed_model": lambda: mixed_model(kept),
        "ceiling": lambda: trials.ceiling(kept),
        "accuracy": lambda: accuracy.accuracy(answers),
        "relation_auc": lambda: trials.relation_auc(by_trial),
        "direction": lambda: trials.by_direction(by_trial),
        "covariates": lambda: covariates.covariates(by_trial),
        "categories": lambda: covariates.categories(by_trial),
        "at_chance": lambda: trials.at_chance(by_trial, study),
        "practice": lambda: quality.practice(kept),
        "hands": lambda: quality.hands(people),
        "cleaning": lambda: _dropped(cleaned),
        "sensitivity": lambda: sensitivity(inputs.responses, settings),
    }
    results: Result = {
        "n_participants": kept["participant"].nunique(),
        "n_responses": len(kept),
        "n_images": kept["image"].nunique(),
        "n_trials": kept["trial"].nunique(),
    }
    left_out = {}
    for name, compute in parts.items():
        try:
            results[name] = compute()
        except NotEnough as reason:
            results[name], left_out[name] = None, str(reason)
    notes = inputs.notes + _doubts(people)
    return Findings(results | {"left_out": left_out, "notes": notes}, cleaned, by_trial, people)


def dropped_by(cleaned: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """A row a group: how many trials each rule that applied dropped, and how many were kept."""
    counts = cleaned.groupby([groups, "excluded"]).size().unstack(fill_value=0)
    rules = [rule for rule in RULES if rule in counts]
    return counts.reindex(columns=[*rules, ""], fill_value=0).rename(columns={"": "kept"})


def _dropped(cleaned: pd.DataFrame) -> Result:
    by_condition = dropped_by(cleaned, condition_of(cleaned)).reindex(CONDITIONS, fill_value=0)
    return {
        "n_read": len(cleaned),
        "by_rule": by_condition.sum().to_dict(),
        "by_condition": by_condition.to_dict("index"),
        "by_participant": dropped_by(cleaned, cleaned["participant"]).to_dict("index"),
        "kept_with_dropped_frames": int((kept_of(cleaned)["dropped_frames"] > 0).sum()),
    }


def _doubts(people: pd.DataFrame) -> list[str]:
    included = people[people["kept"] > 0]
    reversed_keys = included.index[(included["accuracy"] < 0.35) & (included["trials"] >= 20)]
    if reversed_keys.empty:
        return []
    return [
        f"Far below chance, as if the buttons were swapped: {name_some(reversed_keys)}. "
        "Check how their responses are coded."
    ]
