"""The instruments, and the check that nothing endogenous is taken for exogenous."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from plm.core.arrays import Ints
from plm.engine.problem import Instruments
from plm.formula.design import Design
from plm.formula.expressions import plain
from plm.formula.frames import header_key
from plm.formula.panels import without_redundant
from plm.formula.parsed import Formula, Product
from plm.formula.scope import Scope
from plm.formula.table import Table
from plm.formula.text import split


def read_instruments(
    formula: Formula, design: Design, table: Table, codes: Mapping[str, Ints]
) -> Instruments | None:
    """Code the instruments beside the exogenous regressors, so that they repeat none of them."""
    stage = formula.first_stage
    if stage is None:
        return None
    whole = without_redundant(replace(stage, slopes=formula.slopes), table, codes)
    excluded = [j for label in stage.excluded for j in whole.terms[label]]
    endogenous = tuple(j for label in formula.excluded for j in design.terms[label])
    if len(excluded) < len(endogenous):
        raise ValueError(
            f"Too few instruments: {len(excluded)} for the {len(endogenous)} endogenous "
            f"coefficients of {', '.join(formula.excluded)}. Each needs its own, not a regressor."
        )
    z = np.empty((len(excluded), table.size))
    whole.fill([table.value(factor) for factor in stage.factors], z, excluded)
    return Instruments(z, tuple(whole.names[j] for j in excluded), endogenous)


def check_exogenous(formula: Formula, scope: Scope) -> None:
    """Refuse any other part of the model that is made from what an endogenous term is made from.

    In ``p:w``, a column that is exogenous on its own elsewhere is not the cause. So a term is
    endogenous too if it uses all the columns of an endogenous one that are left.
    """
    if (stage := formula.first_stage) is None:
        return

    def columns(term: Product) -> set[str]:
        return set(map(header_key, scope.needs(term)))

    singles = (*formula.smoothed, *formula.offsets, *formula.effects, *formula.slopes)
    others = [*stage.products(), *stage.products(excluded=True), *((each,) for each in singles)]
    others_use = {term: columns(term) for term in others}
    endogenous = {term: columns(term) for term in formula.products(excluded=True)}
    exogenous = set().union(*(own for own in others_use.values() if len(own) == 1))
    causes = [own if len(own) == 1 else own - exogenous for own in endogenous.values()]
    causes = [cause for cause in causes if cause]
    if wrong := [term for term in others if any(cause <= others_use[term] for cause in causes)]:
        cause = min(next(cause for cause in causes if cause <= others_use[wrong[0]]))
        raise ValueError(
            f"{cause} is endogenous, so whatever is made from it is too, and cannot be an "
            f"instrument or stand outside the part between the '|' and the '~', as "
            f"{_written(wrong[0])} does. Write {_mended(formula, stage, wrong, causes)}"
        )
    for term, own in endogenous.items():
        if own and own <= exogenous:
            raise ValueError(
                f"{_written(term)} is endogenous, but all its variables are exogenous elsewhere. "
                "Put the one at fault between the '|' and the '~' too, with its own instrument."
            )


def _mended(formula: Formula, stage: Formula, wrong: list[Product], causes: list[set[str]]) -> str:
    """The formula with the ``wrong`` terms moved, and instruments made from theirs in like ways."""
    moved = [_written(term) for term in stage.products() if term in wrong]
    right = [_written(term) for term in stage.products() if term not in wrong]
    for call in formula.smooths:
        free = [each for each in call.variables if (each,) not in wrong]
        bad = [each.written for each in call.variables if (each,) in wrong]
        moved += [term for each in bad for term in (each, f"I({each} ** 2)")]  # in place of a curve
        if call.by is not None and (call.by,) in wrong:
            moved += [f"{call.by.written}:{each.written}" for each in free]
            call = replace(call, by=None)
        right += [replace(call, variables=tuple(free)).rewritten()] * bool(free)
    right += [f"offset({each.written})" for each in formula.offsets if (each,) not in wrong]
    outcome = [formula.outcome.written, *(e.written for e in formula.offsets if (e,) in wrong)]
    left = outcome[0] if len(outcome) == 1 else f"I({outcome[0]} - ({' + '.join(outcome[1:])}))"
    effects = [e.label for e in (*formula.effects, *formula.slopes) if (e,) in wrong]
    kept = " + ".join(e.written for e in formula.effects if e.label not in effects)

    endogenous = [_written(term) for term in formula.products(excluded=True)]
    instruments = [_written(term) for term in stage.products(excluded=True) if term not in wrong]
    instruments = instruments or ["instrument"]
    moved = [term for term in moved if term not in endogenous]
    names = "|".join(re.escape(plain(name).written) for cause in causes for name in cause)
    made = [
        re.sub(rf"(?<![\w.])(?:{names})(?![\w(])", lambda _, z=z: z, term)  # type: ignore[misc]
        for term in moved
        for z in instruments
        if len(split(z, ":")) == 1
    ]
    sides = (" + ".join(dict.fromkeys(each)) for each in (endogenous + moved, instruments + made))
    return " | ".join(filter(None, [f"{left} ~ {' + '.join(right) or 1}", kept, " ~ ".join(sides)]))


def _written(term: Product) -> str:
    return ":".join(factor.written for factor in term)
