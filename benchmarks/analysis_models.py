"""The default model of RT, fitted exactly by twodot, gpboost and mixedlm, in CPU seconds.

    OMP_NUM_THREADS=1 python benchmarks/analysis_models.py [PARTICIPANTS ...]

The data are simulated, with 255 images. Only twodot's time includes the degrees of freedom.
"""

import sys
import time

import gpboost
import mixedlm
import numpy as np
from analysis_calibration import simulate_study

from twodot.analysis.cleaning import clean
from twodot.analysis.responses import complete
from twodot.analysis.statistics.mixed.models import Models
from twodot.design import Design
from twodot.settings.analysis import AnalysisSettings


def by_twodot(models):
    fit = models.of_rt()
    return [fit[effect]["se"] for effect in fit["effects"]]


def by_gpboost(models):
    table = models.coded.table.dropna(subset="log_rt")
    effects = table[["relation", "distance"]].assign(both=table["relation"] * table["distance"])
    model = gpboost.GPModel(
        group_data=table[["participant", "image"]].astype(int).to_numpy(),
        group_rand_coef_data=np.tile(effects, 2),
        ind_effect_group_rand_coef=[1, 1, 1, 2, 2, 2],
        matrix_inversion_method="cholesky",
        num_parallel_threads=1,
    )
    model.fit(table["log_rt"].to_numpy(), np.column_stack([np.ones(len(table)), effects]))
    return np.asarray(model.get_coef(std_err=True))[1, 1:]


def by_mixedlm(models):
    effects = "1 + relation + distance + relation:distance"
    formula = f"log_rt ~ {effects} + ({effects} || participant) + ({effects} || image)"
    control = mixedlm.lmerControl(check_singular=False)
    fit = mixedlm.lmer(formula, models.coded.table.dropna(subset="log_rt"), control=control)
    return np.sqrt(np.diag(fit.vcov()))[1:]


if __name__ == "__main__":
    for people in map(int, sys.argv[1:] or [72, 720]):
        cleaned = clean(complete(simulate_study(0, people, 255)), AnalysisSettings())
        for fit in (by_twodot, by_gpboost, by_mixedlm):
            start = time.process_time()
            errors = np.round(fit(Models.of(cleaned, Design())), 5)
            spent = time.process_time() - start
            print(f"{people} participants {fit.__name__}: {spent:.1f} s; SEs {errors}", flush=True)
