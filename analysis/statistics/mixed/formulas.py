"""A model's terms: chosen from the design and the data, or read from a user's lme4 formula."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from twodot.design import Design, Term
from twodot.errors import TwodotError

from ..cells import varying_within
from .coding import Coded

UNITS = ("participant", "image")
# Of one fit: the participants' random effects times the images'. A fit this large takes seconds.
MAX_SIZE = 3_000_000
_RANDOM = re.compile(r"\(((?:[^()|]|\([^()|]*\))+)(\|\|?)([^()|]+)\)")


@dataclass(frozen=True)
class RandomTerms:
    group: Term  # the columns whose combinations are its members
    terms: tuple[Term, ...]  # the empty term is the intercept
    correlated: bool = False


@dataclass(frozen=True)
class Formula:
    response: str
    fixed: tuple[Term, ...]
    random: tuple[RandomTerms, ...]

    @property
    def variables(self) -> list[str]:
        terms = [*self.fixed, *(term for part in self.random for term in part.terms)]
        return list(dict.fromkeys(name for term in terms for name in term))

    def text(self, coded: Coded) -> str:
        """As lme4 takes it, on the columns of the coded table."""

        def summed(terms: Sequence[Term]) -> str:
            products = [":".join(columns) for columns in coded.columns_of(terms) if columns]
            return " + ".join(["1" if () in terms else "0", *products])

        parts = [summed(self.fixed).removeprefix("1 + ")]
        for part in self.random:
            bar = "|" if part.correlated or part.terms == ((),) else "||"
            parts.append(f"({summed(part.terms)} {bar} {':'.join(part.group)})")
        return f"{self.response} ~ {' + '.join(parts)}"


def formulas_for(
    response: str, coded: Coded, design: Design, covariates: Sequence[str], *, apart: bool = False
) -> tuple[dict[Formula, list[Term]], dict[str, str]]:
    """The formulas to fit, each with the effects that it tests; and each slope dropped, with why.

    An effect's test keeps its level if the model has that effect's own slopes: by participant for
    the factors of it that vary within participants, and likewise by image (Barr, 2013). Where all
    slopes at once are too many, the effects are shared out among several fits to all the data.
    With `apart`, each effect gets its own.
    """
    table, fixed = coded.table, (*design.terms(), *((name,) for name in covariates))
    within, dropped = {}, {}
    for unit in UNITS:
        columns = varying_within(table, unit, list(coded.meanings))
        within[unit] = [name for name, own in coded.columns.items() if set(own) & set(columns)]
        factors = tuple(name for name in within[unit] if name in design.names)
        cells = [column for name in factors for column in coded.columns[name]]
        if factors and not table.duplicated([unit, *cells]).any():
            dropped[unit, factors] = (
                f"no {unit} has two responses in one condition, so it can't be separated from the "
                "residual"
            )

    def with_slopes_of(effects: Iterable[Term]) -> Formula:
        random = []
        for unit in UNITS:
            own = {tuple(name for name in term if name in within[unit]) for term in effects}
            slopes = [term for term in fixed if term in own and (unit, term) not in dropped]
            random.append(RandomTerms((unit,), ((), *slopes)))
        return Formula(response, ((), *fixed), tuple(random))

    members = table["participant"].nunique() * table["image"].nunique()
    batches: list[list[Term]] = [[]]
    for term in fixed:
        by_person, by_image = with_slopes_of([*batches[-1], term]).random
        size = len(coded.columns_of(by_person.terms)) * len(coded.columns_of(by_image.terms))
        too_large = size * members > MAX_SIZE and len(fixed) > len(Design().terms())
        if batches[-1] and (apart or too_large):
            batches.append([])
        batches[-1].append(term)
    formulas: dict[Formula, list[Term]] = {}
    for batch in batches:
        formulas.setdefault(with_slopes_of(batch), []).extend(batch)
    reasons = {random_name(term, (unit,)): why for (unit, term), why in dropped.items()}
    return formulas, reasons


def random_name(columns: Term, group: Term) -> str:
    name = "interaction" if columns == ("relation", "distance") else ":".join(columns)
    return f"{name} by {':'.join(group)}" if columns else ":".join(group)


def read_formula(text: str, design: Design) -> Formula:
    """A formula such as `log_rt ~ relation * distance + (relation | participant) + (1 | image)`."""
    response, _, right = (part.strip() for part in text.partition("~"))
    if response not in ("log_rt", "rt_ms"):
        raise formula_error("it must start with log_rt ~ or rt_ms ~")
    random = []
    for terms, bar, groups in _RANDOM.findall(right):
        for group in _terms(f"0 + {groups}", ()):
            random.append(RandomTerms(group, _terms(terms, design.names), correlated=bar == "|"))
    if not random:
        raise formula_error("it needs a random term, such as (1 | participant)")
    fixed = re.sub(r"\+\s*@|@\s*\+?", "", _RANDOM.sub("@", right)).strip()
    return Formula(response, _terms(fixed or "1", design.names), tuple(random))


def formula_error(problem: str) -> TwodotError:
    return TwodotError(
        f"The setting analysis.mixed_formula can't be used: {problem}. Correct it, or remove it "
        "for the default model."
    )


def _terms(text: str, order: Term) -> tuple[Term, ...]:
    """Multiplied out, with the factors of each term in this order, and any others after them."""
    import formulaic

    try:
        parsed = formulaic.SimpleFormula.from_spec(text)
        factors = [[f for f in term.factors if f.expr != "1"] for term in parsed]
    except (formulaic.errors.FormulaicError, SyntaxError, AttributeError, TypeError):
        raise formula_error(f"'{text.removeprefix('0 + ').strip()}' is not lme4's syntax") from None
    for factor in (factor for term in factors for factor in term):
        if factor.eval_method.value != "lookup":
            raise formula_error(f"it takes columns, not '{factor.expr}'. Add that as a column")
    place = {name: at for at, name in enumerate(order)}
    return tuple(
        tuple(sorted((f.expr for f in term), key=lambda name: place.get(name, len(place))))
        for term in factors
    )
