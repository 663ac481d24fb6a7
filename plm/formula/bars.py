"""What fixest and lme4 write with bars: fixed effects, instruments and random terms."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from plm.formula.expressions import Expression, applied
from plm.formula.parsed import Formula
from plm.formula.text import split

Reader = Callable[[str], Formula]

_SLOPES = re.compile(r"((?:`[^`]*`|[^\[`])+)(?<!\.str)\[(\[)?(.+)(?(2)\])\]", re.DOTALL)


def with_intercept(formula: Formula) -> Formula:
    if not formula.intercept:
        raise ValueError(
            "The model always has an intercept, because each curve averages zero. "
            "Remove the '0 +' or '- 1' from the formula."
        )
    return formula


def _variables(part: str, read: Reader, varying: bool = False) -> Formula:
    """A part beside a bar. Only what is ``varying`` by group may lack an intercept or terms."""
    own = read(part) if varying else with_intercept(read(part))
    if own.smooths or own.offsets or not (own.terms or varying):
        raise ValueError(f"Only variables can stand beside a '|', and not {part}.")
    return own


def with_instruments(base: Formula, right: str, sides: list[str], read: Reader) -> Formula:
    """Add the endogenous terms to the ``right`` side, and the instruments to the first stage's."""

    def joined(side: str, exogenous: set[frozenset[Expression]]) -> Formula:
        formula = read(f"{right} + {side}")
        pairs = zip(formula.labels, map(frozenset, formula.products()), strict=True)
        return replace(formula, excluded=tuple(name for name, own in pairs if own not in exogenous))

    endogenous, _ = (_variables(side, read, side == "1") for side in sides)
    given = set(map(frozenset, base.products()))
    # A term on both sides of the bar is endogenous, and is refused once its columns are known.
    formula = joined(sides[0], given - set(map(frozenset, endogenous.products())))
    return replace(formula, first_stage=joined(sides[1], given))


def with_effects(formula: Formula, text: str, read: Reader) -> Formula:
    """Add the fixed effects: ``a``, ``a^b``, ``a[x]``, and ``a[[x]]`` for the slopes alone."""
    effects, slopes = {}, {}
    for term in split(text, "+"):
        match = _SLOPES.fullmatch(term)
        grouping, only, listed = match.groups() if match else (term, None, None)
        variables = _variables(" + ".join(split(listed, ",")), read).products() if listed else []
        if any(len(each) > 1 for each in variables):
            raise ValueError(f"Cannot absorb {term}. Write a product inside I(), as in g[I(a*b)].")
        for group in _groupings(":".join(split(grouping, "^")), "^", read):
            if not only:
                effects[group.label] = group
            for (variable,) in variables:
                label = f"{group.label}[[{variable.label}]]"
                effects[label] = applied("_crossed", [group], label, "levels")
                slopes[label] = applied("I", [variable], label, "value")
    if slopes and len(slopes) == len(effects):
        raise ValueError(
            f"Cannot absorb only the slopes {text}, as the model always has an intercept. Use "
            "single brackets to give each level an intercept too, or write C(group):x before '|'."
        )
    return replace(formula, effects=tuple(effects.values()), slopes=tuple(slopes.values()))


def _groupings(text: str, mark: str, read: Reader) -> Iterator[Expression]:
    """The groupings in ``a``, ``a:b`` or ``a/b``. As in lme4, the last gives a and ``b:a``."""
    for product in _variables(text, read).products():
        factors = product[::-1] if len(split(text, "/")) > 1 else product
        label = mark.join(factor.label for factor in factors)
        yield factors[0] if len(factors) == 1 else applied("_crossed", factors, label, "levels")


def bar(term: str) -> tuple[str, bool, str] | None:
    """What varies, whether it is uncorrelated, and by what, if the term is a bar in brackets."""
    match split(term[1:-1], "|") if term[:1] + term[-1:] == "()" else None:
        case [left, group] | [left, "", group] as pieces if left and group:
            return left, len(pieces) == 3, group
    return None


def random_terms(term: str, read: Reader) -> Iterator[Formula]:
    """A formula for each set of correlated effects in one of lme4's terms."""
    left, apart, grouping = bar(term) or ("", False, "")
    own = _variables(left, read, varying=True)
    if not (own.intercept or own.terms):
        raise ValueError(f"Cannot read {term}. List what varies, as in (1 + t | {grouping}).")
    sets = [(own.intercept, own.terms)]
    if apart:
        sets = [*[(True, ())] * own.intercept, *((False, (each,)) for each in own.terms)]
    for group in _groupings(grouping, ":", read):
        for constant, terms in sets:
            part = replace(own, terms=terms, intercept=constant, group=group)
            varying = " + ".join([f"{constant:d}", *part.labels])
            yield replace(part, text=f"({varying} | {group.label})")


def distinct(terms: Sequence[Formula]) -> tuple[Formula, ...]:
    """The terms, unless two let the same thing vary by the same groups."""
    seen: dict[tuple, Formula] = {}
    for term in terms:
        assert term.group is not None
        for label in (*term.labels, *["an intercept"] * term.intercept):
            key = label, frozenset(term.group.label.split(":"))
            if (first := seen.setdefault(key, term)) is not term:
                raise ValueError(
                    f"{first.text} and {term.text} both give each level {label}. Keep one, or "
                    f"write (0 + t | {term.group.label}) for a slope alone."
                )
    return tuple(terms)
