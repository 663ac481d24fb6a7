"""From a formula and a frame to checked arrays, and the specification kept for prediction."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from plm.core.arrays import Floats, weigh
from plm.core.dependence import Dependence
from plm.engine.problem import Instruments, Problem
from plm.formula.axes import Axis
from plm.formula.columns import Column, refuse_totals, refuse_units
from plm.formula.design import Design
from plm.formula.frames import Frame
from plm.formula.instruments import check_exogenous, read_instruments
from plm.formula.outcomes import read_outcome
from plm.formula.panels import (
    check_random,
    read_groups,
    without_absorbed_groups,
    without_eventless,
    without_redundant,
)
from plm.formula.parsed import Formula
from plm.formula.predictors import Rows, checked_rows, learn
from plm.formula.probe import Probe, take_probe
from plm.formula.sampling import Sampling, dependence, read_weights, relative
from plm.formula.scope import Scope, bind, resolve
from plm.formula.smooths import settings
from plm.formula.syntax import parse
from plm.formula.table import complete
from plm.formula.variables import left_out, to_keep
from plm.terms.smooth import Smooth


@dataclass(frozen=True)
class Specification:
    """All that is needed to turn new data into arrays as the fitted data were turned."""

    formula: Formula
    scope: Scope
    design: Design
    smooths: tuple[Smooth, ...]
    probe: Probe | None
    levels: dict[str, list] = field(default_factory=dict)  # Of each fixed or random grouping.
    eventless: dict[str, list] = field(default_factory=dict)  # Levels left out for only zeros.

    @property
    def axes(self) -> tuple[Axis, ...]:
        """The axes of the first columns of ``Rows.u``. Any ``by`` columns follow those."""
        return tuple(axis for smooth in self.smooths for axis in smooth.axes)


@dataclass(frozen=True)
class Sample:
    """The fitted data, and an account of the rows left out."""

    y: Floats
    rows: Rows
    weights: Floats | None
    dependence: Dependence
    sampling: Sampling
    grouping: str | None
    blanks: dict[str, int]
    zero_weights: int
    weight_scale: float = 1.0  # The mean of the weights as they were given.
    event: str | None = None  # The level of a binary outcome that counts as 1.
    instruments: Instruments | None = None
    eventless: int = 0  # Rows left out because their level of a fixed effect has only zeros.
    trials: Floats | None = None  # If the outcome was cbind(successes, failures).
    columns: dict[str, Column] = field(default_factory=dict)  # See `variables.to_keep`.
    dropped: dict[str, Column] = field(default_factory=dict)  # The eventless rows.


def problem_of(specification: Specification, sample: Sample) -> Problem:
    """The arrays of a formula and its data."""
    rows = sample.rows
    return Problem(
        sample.y,
        rows.x,
        rows.u,
        specification.design.names,
        specification.smooths,
        sample.weights,
        sample.dependence,
        rows.offset,
        rows.effects,
        sample.instruments,
        sample.weight_scale,
        rows.slopes,
        rows.random,
        sample.trials,
    )


def prepare(
    text: str,
    data: Any,
    sampling: Sampling,
    caller: Mapping[str, Any],
    binary: bool = False,
    counts: bool = False,
) -> tuple[Specification, Sample]:
    """Read and check the data for a fit. ``caller`` holds the variables that the formula sees.

    A ``binary`` outcome may also be a factor, or counts of successes and failures.
    With ``counts``, a level of a fixed effect that has only zeros says nothing, and is left out.
    """
    if not isinstance(text, str):
        raise TypeError("The formula comes first, as text: plm.fit('y ~ x + s(u)', data).")
    frame = Frame(data)
    headers, index = frame.headers, frame.index.copy()
    formula = bind(parse(text), headers, sampling.columns, caller)
    options = [settings(call, caller) for call in formula.smooths]
    expressions = (formula.outcome, *formula.predictors, *formula.groups, *formula.instruments)
    scope, vectors = resolve(expressions, headers, index, caller)
    needs = scope.needs(expressions) | dict.fromkeys(sampling.columns, True)
    series = {n: vectors[n] if n in vectors else frame.fetch(n) for n in needs}
    full, blanks, whole = complete(scope, series, index, needs)
    if not len(index):
        raise ValueError("The data have no rows.")
    if not full.size:
        listed = ", ".join(f"{count:,} in {name!r}" for name, count in blanks.items())
        raise ValueError(f"None of the {len(index):,} rows is complete. The blanks are: {listed}.")
    refuse_totals(whole.values(), full.kept, index)
    check_exogenous(formula, scope)

    try:
        given = read_weights(full, sampling.weights)
        table = full if given is None else full.without(given == 0)
        y, event, trials = read_outcome(table, formula.outcome, binary)
        if trials is not None:
            table, y, trials = table.without(trials == 0), y[trials > 0], trials[trials > 0]
        weighted, groupings = table, (*formula.effects, *formula.groups)
        groups = read_groups(groupings, table)
        eventless: dict[str, list] = {}
        if counts and formula.effects:
            table, eventless = without_eventless(formula, table, groups, y)
        if eventless:
            y = read_outcome(table, formula.outcome, binary)[0]
            groups = read_groups(groupings, table)
        codes = {name: column.codes for name, column in groups.items()}
        effects = {effect.label: codes[effect.label] for effect in formula.effects}
        formula = without_absorbed_groups(formula, effects, table)
        design = without_redundant(formula, table, effects)
        block, smooths = learn(formula, design, table, options)
        instruments = read_instruments(formula, design, table, effects)
        structure, grouping = dependence(sampling, table.columns, groups)
    except ValueError:
        refuse_units(whole, index)
        raise
    rows = checked_rows(formula, design, block, table, codes)
    check_random(rows.random, binary or counts)
    table.refuse_infinite([y], [formula.outcome.label])
    if instruments is not None:
        table.refuse_infinite(instruments.z, instruments.names)
    weights, scale = relative(weigh(trials, read_weights(table, sampling.weights)))
    levels = {name: column.levels for name, column in groups.items()}
    probe = take_probe(formula, table, block)
    return Specification(formula, scope, design, smooths, probe, levels, eventless), Sample(
        *(y, rows, weights, structure, sampling, grouping, blanks),
        zero_weights=full.size - weighted.size,
        weight_scale=scale,
        event=event,
        instruments=instruments,
        eventless=weighted.size - table.size,
        trials=trials,
        columns=to_keep(formula, table),
        dropped=left_out(weighted, table),
    )
