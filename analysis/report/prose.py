"""The results in words: a few lines for the terminal, and a paragraph for a paper."""

from twodot.design import Design
from twodot.errors import name_some
from twodot.numerals import (
    bounded,
    counted,
    interval,
    interval_clause,
    known,
    listed,
    number,
    p_value,
    percent,
    with_unit,
)

from ..statistics.contrasts import main_effects
from ..statistics.estimates import LEVEL, Result

MAX_LISTED = 24  # conditions, in the terminal
MAX_IN_A_SENTENCE = 8
_OBJECTS = {"same": "on the same object", "different": "on different objects"}


def summary(results: Result, design: Design) -> list[str]:
    lines = [*results["labels"], size(results)]
    width = max(map(len, design.conditions)) + 1
    for condition in design.conditions if design.n_cells() <= MAX_LISTED else ():
        mean = results["conditions"][condition]["by_participant"]
        lines.append(f"  {condition:{width}}{number(mean['mean_ms']):>6} ms")
    lines += headlines(results, design)
    if results["left_out"]:
        names = [_RESULT_NAMES.get(name, name.replace("_", " ")) for name in results["left_out"]]
        lines.append(
            f"Analyses that these data don't allow (the report says why): {listed(names)}."
        )
    # A Windows pipe has no minus sign.
    return [line.replace("−", "-").replace("\u00a0", " ") for line in lines]


_RESULT_NAMES = {
    "anova": "ANOVA",
    "anova_by_image": "ANOVA over images",
    "at_chance": "trials with 50% errors or more",
    "relation_auc": "area under the ROC curve",
    "shortcuts": "shortcut test",
}


def size(results: Result) -> str:
    return (
        f"{counted(results['n_participants'], 'participant')}; {results['n_responses']:,} of "
        f"{counted(results['cleaning']['n_read'], 'trial')} kept (preset {results['preset']})."
    )


def advantage(results: Result) -> list[str]:
    effect = (results["contrasts"] or {}).get("relation")
    return (
        [f"Same-object advantage: {with_unit(effect)}{interval_clause(effect)}."] if effect else []
    )


def headlines(results: Result, design: Design) -> list[str]:
    lines = advantage(results)
    for name in design.factors:
        if effect := (results["contrasts"] or {}).get(name):
            lines.append(f"{effect['label']} = {with_unit(effect)}{interval_clause(effect)}.")
    if slopes := [f"{number(s['ms_per_deg'], 1)} ({r})" for r, s in _slopes(results).items()]:
        lines.append(f"Slope of RT on distance, in ms per degree: {listed(slopes)}.")
    if results["ceiling"]:
        lines.append(f"Noise ceiling (split-half): {bounded(results['ceiling']['split_half'], 3)}.")
    return lines + cautions(results)


def cautions(results: Result) -> list[str]:
    """Flagged people, checks that were skipped, and shortcuts in the set."""
    lines = []
    if flagged := results["flagged"]["participants"]:
        people = "; ".join(
            f"{name_some((name for name in flagged if flagged[name] == flags), 12)} ({flags})"
            for flags in dict.fromkeys(flagged.values())
        )
        lines.append(
            f"{counted(len(flagged), 'participant')} flagged, but still in the analysis: {people}."
        )
        without = results["flagged"]["without"]
        if effect := without and (without["contrasts"] or {}).get("relation"):
            lines[-1] += (
                f" Without them, the same-object advantage is {with_unit(effect)}"
                f"{interval_clause(effect)}."
            )
    if skipped := [name for name, check in results["checks"].items() if check["n_not_checked"]]:
        lines.append(f"Some or all participants could not be checked for: {listed(skipped)}.")
    cues = results["shortcuts"]["cues"] if results["shortcuts"] else []
    if telling := [
        f"{c['cue'].lower()} {percent(c['accuracy'], 0)}" for c in cues if c["above_chance"]
    ]:
        lines.append(
            "The probe's position alone predicts the right answer better than chance (50%): "
            f"{listed(telling)}."
        )
    return lines


def _slopes(results: Result) -> Result:
    return {relation: test for relation, test in (results["slopes"] or {}).items() if test}


def paragraph(results: Result, design: Design) -> str:
    sentences = [*results["labels"], _means(results)]
    if accuracy := results["accuracy"]:
        spread = f" (SD {percent(accuracy['sd'])})" if known(accuracy["sd"]) else ""
        sentences.append(
            f"Accuracy was {percent(accuracy['mean'])}{spread}, with d′ = "
            f"{number(accuracy['d_prime']['mean'], 2)} and criterion c = "
            f"{number(accuracy['criterion']['mean'], 2)}."
        )
    if model := results["mixed_model"]:
        sentences += _model_sentences(model, design)
    far_close = f"{design.levels['distance'][-1]} − {design.levels['distance'][0]}"
    words = {
        "relation": "The same-object advantage was",
        "distance_same": f"The distance effect ({far_close}) on the same object was",
        "distance_different": "The distance effect on different objects was",
    }
    for name, opening in words.items():
        if test := (results["contrasts"] or {}).get(name):
            sentences.append(f"{opening} {with_unit(test)}{interval_clause(test)}.")
    slopes = [
        f"{number(test['ms_per_deg'], 1)}\u00a0ms per degree "
        f"{_OBJECTS[relation]}{interval_clause(test)}"
        for relation, test in _slopes(results).items()
    ]
    if slopes:
        sentences.append(
            f"As the distance between the dots grew, RT changed by {', and by '.join(slopes)}."
        )
    for name, unit in {"anova": "participants", "anova_by_image": "images"}.items():
        if table := results[name]:
            tests = [_f_test(effect, table[effect]) for effect in main_effects(design)]
            sentences.append(f"The ANOVA over {unit} gave {'; '.join(tests)}.")
    if model := results["accuracy_model"]:
        found = [
            f"{effect_name(e)} ({_statistics(model[e])})"
            for e in model["effects"]
            if _reliable(model[e])
        ]
        sentences.append(
            f"Accuracy depended on {listed(found)}."
            if found
            else "No effect on accuracy was reliable."
        )
    if ceiling := results["ceiling"]:
        corrected = ceiling["spearman_brown"]
        sentences.append(
            "The split-half reliability of the trial means was ρ = "
            f"{bounded(ceiling['split_half'])}"
            + (f" (Spearman–Brown: {bounded(corrected)})." if known(corrected) else ".")
        )
    return " ".join(sentences).replace(" = ", "\u00a0=\u00a0").replace(" < ", "\u00a0<\u00a0")


def effect_name(key: str) -> str:
    """A key of results.json, as a paper writes it."""
    return "relation × distance" if key == "interaction" else key.replace(":", " × ")


def _means(results: Result) -> str:
    cells = {name: cell["by_participant"] for name, cell in results["conditions"].items()}
    means = {name: cell["mean_ms"] for name, cell in cells.items() if cell["n"]}
    described = {name: f"{number(mean)} ms ({name})" for name, mean in means.items()}
    if len(means) <= MAX_IN_A_SENTENCE:
        return f"Mean RT over participants was {listed(list(described.values()))}."
    fastest, *_, slowest = sorted(means, key=means.__getitem__)
    return f"Mean RT over participants ranged from {described[fastest]} to {described[slowest]}."


def _reliable(test: Result) -> bool:
    return bool(test["p"] < 1 - LEVEL)


def _statistics(test: Result) -> str:
    p = p_value(test["p"], in_text=True)
    if "estimate" not in test:
        return f"F({test['df1']},\u00a0{number(test['df2'], 1)}) = {number(test['F'], 2)}, {p}"
    ratio = f"t({number(test['df'], 1)}) = {number(test['t'], 2)}"
    return f"b = {number(test['estimate'], 3)}, 95% CI {interval(test, 3)}, {ratio}, {p}"


def _model_sentences(model: Result, design: Design) -> list[str]:
    """Each main effect, relation × distance, and any other interaction that is reliable."""
    sentences = []
    others = [name for name in model["effects"] if ":" in name]
    for name in model["effects"]:
        test = model[name]
        if name == "interaction" or (name in others and _reliable(test)):
            sentences.append(f"{_interaction(name, test, design)} ({_statistics(test)}).")
        elif name not in others:
            sentences.append(f"{_main_effect(name, test, design)} ({_statistics(test)}).")
    if others:
        unreliable = sum(not _reliable(model[name]) for name in others)
        sentences.append(
            f"Of {counted(len(others), 'further interaction')}, {unreliable} did not reach p < "
            ".05; p-values are not corrected for multiple tests."
        )
    if sentences:
        first = (
            sentences[0]
            if sentences[0].startswith("RTs")
            else sentences[0][0].lower() + sentences[0][1:]
        )
        sentences[0] = f"In the mixed model, {first}"
    return sentences


def _main_effect(name: str, test: Result, design: Design) -> str:
    if name not in design.levels or "percent" not in test:
        return f"RTs {'depended' if _reliable(test) else 'did not reliably depend'} on {name}"
    first, second = design.levels[name]
    if name == "relation":
        one, other = "dots on different objects", "dots on one object"
    elif name == "distance":
        one, other = f"{second} dots", f"{first} dots"
    else:
        one, other = f"{name} {second}", first
    if not _reliable(test):
        return f"RTs did not differ reliably between {one} and {other}"
    change = test["percent"]["estimate"]
    direction = "longer" if change > 0 else "shorter"
    return f"RTs were {number(abs(change), 1)}% {direction} for {one} than for {other}"


def _interaction(name: str, test: Result, design: Design) -> str:
    factors = listed(effect_name(name).split(" × ")).capitalize()
    if not _reliable(test):
        return f"{factors} did not interact reliably"
    if name != "interaction" or "estimate" not in test:
        return f"{factors} interacted"
    close, far = design.levels["distance"]
    side = _OBJECTS["same" if test["estimate"] < 0 else "different"]
    return f"The {far} − {close} difference was greater {side}"


def _f_test(effect: str, test: Result) -> str:
    epsilon = f"ε = {bounded(test['epsilon'])}, " if "epsilon" in test else ""
    return (
        f"F({test['df1']},\u00a0{test['df2']}) = {number(test['F'], 2)}, {epsilon}"
        f"{p_value(test['p'], in_text=True)}, ηp² = {bounded(test['partial_eta_squared'])} "
        f"for {effect_name(effect)}"
    )
