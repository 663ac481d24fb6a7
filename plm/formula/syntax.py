"""The text of a formula as its parts."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from formulaic.errors import FormulaicError

from plm.formula.bars import (
    bar,
    distinct,
    random_terms,
    with_effects,
    with_instruments,
    with_intercept,
)
from plm.formula.expressions import Expression, from_syntax, plain
from plm.formula.operators import CONSTANT, Term, expand, in_python
from plm.formula.parsed import Formula, Product
from plm.formula.smooths import SmoothCall, read_call, refuse_repeats, smooth_calls
from plm.formula.text import alias, restore, split

_EXAMPLE = "'y ~ x1 + x2 + s(u)'"
_SPECIAL = re.compile(
    r"""`([^`]+)`|\bQ\("([^"]+)"\)|\bQ\('([^']+)'\)|"[^"]*"|'[^']*'"""
    r"|\bas\.(?=factor\()|(?<![\w)\]])\.(?!\w)"
)


@lru_cache(maxsize=256)
def parse(
    text: str, others: tuple[str, ...] | None = None, held: tuple[tuple[str, str], ...] = ()
) -> Formula:
    """Parse a formula in which a dot stands for the columns ``others``.

    ``held`` pairs a variable of the caller that ``by=`` names with the column name that it holds.

    >>> formula = parse("y ~ a * `b c` + s(np.log(u))")
    >>> [factor.label for factor in formula.factors], formula.terms, formula.smooths[0].text
    (['a', 'b c'], ((0,), (1,), (0, 1)), 's(np.log(u))')
    """
    main, *parts = split(text, "|")
    left, *rights = split(main, "~")
    terms, code, _ = _expand(left, text, others)
    if len(rights) != 1 or [*map(len, terms)] != [1] or CONSTANT.fullmatch(terms[0][0]):
        raise ValueError(
            f"The formula {text!r} needs one outcome before a '~', as in {_EXAMPLE}. "
            "Put any arithmetic inside I(...)."
        )
    outcome, right = _expression(terms[0][0], code), rights[0]

    def read(side: str) -> Formula:
        return _from_terms(text, outcome, *_expand(side or "1", text, others, "1 + "), dict(held))

    written = split(right, "+") if "|" in right else []
    if random := [term for term in written if bar(term)]:
        right = " + ".join(term for term in written if term not in random)
    if parts and random:
        raise ValueError(
            f"The random effect {random[0]} cannot stand beside absorbed effects or instruments. "
            "Write a fixed effect as C(group), with no '|' after it. Or remove the random effect, "
            "and pass cluster='group' for correlation within groups."
        )
    sides = [split(part, "~") for part in parts]
    if [*map(len, sides)] not in ([], [1], [2], [1, 2]) or not all(map(all, sides)):
        raise ValueError(
            "After '|' come the fixed effects, and then any instruments, as in "
            "'y ~ x + s(u) | firm + year | educ ~ near'."
        )
    formula = with_intercept(read(right))
    if sides and len(sides[-1]) == 2:
        formula = with_instruments(formula, right or "1", sides[-1], read)
    if sides and len(sides[0]) == 1:
        formula = with_effects(formula, parts[0], read)
    if random:
        formula = replace(
            formula, random=distinct([f for t in random for f in random_terms(t, read)])
        )
    return formula


def _expand(
    side: str, text: str, others: Sequence[str] | None, start: str = ""
) -> tuple[list[Term], dict[str, list[str]], bool]:
    """`expand` a side of the formula ``text`` after ``start``, and say whether it has a dot."""

    def substitute(match: re.Match) -> str:
        if match[0] == ".":
            return f"({' + '.join(map(alias, ('.',) if others is None else others)) or 1})"
        return alias(match[match.lastindex]) if match.lastindex else match[0].removeprefix("as.")

    safe = _SPECIAL.sub(substitute, side)
    has_dot = any(match[0] == "." for match in _SPECIAL.finditer(side))
    try:
        return *expand(start + safe, has_dot), has_dot
    except (FormulaicError, SyntaxError) as error:
        advice = (
            f"It should look like {_EXAMPLE}, with backticks around any name that holds a space "
            "or a symbol or is a Python keyword: `log wage`."
        )
        if (mended := in_python(safe)) != safe:
            whole = text if side in text else side
            advice = f"Write {whole.replace(side, restore(mended), 1)}"
        raise ValueError(f"Cannot read the formula {text!r}. {advice}") from error


def _from_terms(
    text: str,
    outcome: Expression,
    sources: list[Term],
    code: dict[str, list[str]],
    has_dot: bool,
    held: dict[str, str],
) -> Formula:
    """Sort the terms of a right side into linear ones, smooth ones and offsets."""
    linear: list[Product] = []
    smooths: list[SmoothCall] = []
    offsets: list[Expression] = []
    for term in sorted(sources, key=lambda term: (len(term) == 1, len(term))):  # s(u):g before s(u)
        if calls := [call for each in term if each in code for call in smooth_calls(each)]:
            smooths.append(read_call(term, calls, code, held))
        elif any(each.startswith("offset(") for each in term):
            offsets.append(_offset(term))
        elif not any(map(CONSTANT.fullmatch, term)):
            linear.append(tuple(factor for each in term for factor in _factors(each, code)))
        elif term != ("1",):
            label = restore(":".join(term))
            raise ValueError(f"The term {label} holds a constant. Put arithmetic inside I(...).")
    refuse_repeats(smooths)
    for by in (call.by for call in smooths if call.by is not None):
        if not any(len(term) == 1 and term[0].subject == by.subject for term in linear):
            linear.append((by,))
    place: dict[Expression, int] = {}
    linear.sort(key=len)
    terms = dict.fromkeys(tuple(place.setdefault(f, len(place)) for f in term) for term in linear)
    parts = tuple(place), tuple(terms), tuple(smooths), has_dot, tuple(offsets)
    formula = Formula(text, outcome, *parts, intercept=("1",) in sources)
    if outcome in formula.predictors:
        raise ValueError(f"The outcome {outcome.label!r} is on both sides of the formula.")
    return formula


def _expression(source: str, code: dict[str, list[str]]) -> Expression:
    return from_syntax(source) if source in code else plain(restore(source, ""))


def _offset(term: Term) -> Expression:
    match [ast.parse(source, mode="eval").body for source in term]:
        case [ast.Call(func=ast.Name(), args=[inner], keywords=[])]:
            return from_syntax(ast.unparse(inner))
    label = restore(":".join(term))
    raise ValueError(f"Cannot fit {label}: an offset stands alone, as in offset(log(exposure)).")


def _factors(source: str, code: dict[str, list[str]]) -> list[Expression]:
    """A factor of a term. fixest's ``i(f, x, ref)`` is two: ``i(f, ref=ref)`` and ``x``."""
    call = ast.parse(source, mode="eval").body if source.startswith("i(") else None
    if not (isinstance(call, ast.Call) and ast.unparse(call.func) == "i"):
        return [_expression(source, code)]
    given = dict(zip(("f", "var", "ref", "more"), map(ast.unparse, call.args), strict=False))
    given |= {str(keyword.arg): ast.unparse(keyword.value) for keyword in call.keywords}
    if "ref" not in given and re.fullmatch(r"[-\d.]+|'.*'|\[.*\]|c\(.*\)", given.get("var", "")):
        given["ref"] = given.pop("var")
    if "f" not in given or given.keys() - {"f", "var", "ref"}:
        raise ValueError(
            f"Cannot fit {restore(source)}: i() takes a factor, a variable to "
            "multiply it by, and ref=, as in i(year, treated, ref=[2004, 2005]). To bin distant "
            "levels, write i(since.clip(-5, 5), ref=-1)."
        )
    sources = [f"i({given['f']}, ref={given['ref']})" if "ref" in given else f"i({given['f']})"]
    sources += [re.sub(r"^i\.(.+)", r"i(\1)", given["var"])] if "var" in given else []
    return list(map(from_syntax, sources))
