"""A fitted model with random effects: their variances, predictions and errors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plm.core.arrays import Floats, row_blocks, weigh
from plm.core.cells import Cells
from plm.core.correlation import RandomEffects, shared_part
from plm.core.progress import task
from plm.engine.problem import Problem, RandomTerm
from plm.fitting.mixed import Layout
from plm.fitting.trip import Trip
from plm.formula.predictors import Rows
from plm.inference.bands import Piece, pointwise
from plm.inference.estimates import Estimates
from plm.inference.mixed import random_effects, within_and_between
from plm.results.model import Model
from plm.results.summary import number
from plm.results.sums import total

CLEARLY = 0.01  # the chance of remarking on any of a grouping's slopes, if none differs


def with_predictions(problem: Problem, trip: Trip, estimates: Estimates) -> Estimates:
    """The ``estimates`` with the random effects, and with the intercept of GLS."""
    space, layout, effects = trip.space, Layout(problem.random), random_effects(trip)
    levels, residuals = effects.levels, space.sorted(problem.y - estimates.fitted)
    totals = levels.total(weigh(residuals, levels.weights))
    (mean,), predicted = shared_part(effects, totals[:, None])
    added = mean + levels.expand(predicted[:, 0])
    variance = trip.smoothing.solution.equations.variance * space.scales[-1] ** 2
    # At a maximum of the likelihood, the effects spend as many df as the penalty that they pay.
    paid = predicted[:, 0] @ levels.total(weigh(residuals - added, levels.weights)) / variance
    return replace(
        estimates,
        coef=np.append(estimates.coef[0] + mean, estimates.coef[1:]),
        fitted=estimates.fitted + space.unsorted(added),
        absorbed=float(np.clip(paid, 0, len(totals))),
        random=layout.by_term(predicted[:, 0]),
        components=[variance * each for each in (*layout.covariances(effects), np.eye(1))],
    )


def at_rows(effects: Sequence[Floats], terms: Sequence[RandomTerm]) -> Any:
    """The sum of the predicted ``effects`` at some rows. A level that has none counts as zero."""
    added: Any = 0.0
    for values, term in zip(effects, terms, strict=True):
        known = (term.codes >= 0) & (term.codes < values.shape[1])
        added += known * np.vecdot(values.take(term.codes, 1, mode="clip").T, term.columns.T)
    return added


def _alone(term: RandomTerm, size: int, group: str, values: Floats | None) -> RandomTerm:
    """A row for each level of the ``group``, with these values of the term's variables, or zero."""
    columns = np.outer(np.zeros(len(term.names)) if values is None else values, np.ones(size))
    return replace(term, codes=np.arange(size) * (term.group_label == group), columns=columns)


def mixed(model: Model, what: str) -> "Mixed":
    """The model, if it has the random effects that ``what`` needs."""
    if not isinstance(model, Mixed):
        raise AttributeError(f"{what} needs a random term in the formula, such as (1 | group).")
    return model


class Mixed(Model):
    """A `Model` whose fitted values include the predicted random effects."""

    @property
    def variance(self) -> float:
        return self.estimates.components[-1].item()

    def components(self) -> pd.DataFrame:
        """The table of `Fit.variance_components`."""
        rows: dict[tuple[str, str], dict[str, float]] = {}
        names = [(term.group_label, term.names) for term in self.problem.random]
        for (group, own), matrix in zip(
            [*names, ("Residual", ("",))], self.estimates.components, strict=True
        ):
            sd = np.sqrt(matrix.diagonal())
            with np.errstate(invalid="ignore"):  # what does not vary has no correlation
                correlations = np.clip(matrix / np.outer(sd, sd), -1, 1)
            for i, name in enumerate(own):
                earlier = {f"corr({own[j]})": correlations[i, j] for j in range(i)}
                rows[group, name] = {"variance": matrix[i, i], "sd": sd[i]} | earlier
        index = pd.MultiIndex.from_tuples(rows, names=["group", "effect"])
        return pd.DataFrame(list(rows.values()), index)

    @task("the errors of the random effects")
    def tables(self, levels: Mapping[str, list]) -> dict[str, pd.DataFrame]:
        """The tables of `Fit.random_effects`, given the ``levels`` of each grouping."""
        terms, found = self.problem.random, dict[str, dict[str, pd.DataFrame]]()
        for term, values in zip(terms, self.estimates.random, strict=True):
            group, size = term.group_label, values.shape[1]
            x, index = np.zeros((size, len(self.estimates.coef))), pd.Index(levels[group])
            for name, own, pick in zip(term.names, values, np.eye(len(values)), strict=True):
                rows = [_alone(t, size, group, pick if t is term else None) for t in terms]
                se, reach = self._band([], x, rows, 0.95)
                columns = {"estimate": own, "se": se, "lower": own - reach, "upper": own + reach}
                found.setdefault(group, {})[name] = pd.DataFrame(columns, index.to_flat_index())
        return {group: pd.concat(each, names=["effect", group]) for group, each in found.items()}

    @task("standard errors of predictions")
    def mean_band(self, new: Rows, level: float) -> tuple[Floats, Floats]:
        return self._band(*self.functional(new.x, new.u), new.random, level)

    def facts(self) -> dict[str, str]:
        """What a summary says of each random term, and of slopes that differ between groups."""
        facts, table = {}, self.components()
        for term in self.problem.random:
            rows, words = table.loc[[(term.group_label, name) for name in term.names]], []
            for (_, name), row in rows.iterrows():
                earlier = [f"{value:.2f}" for value in row.iloc[2:].dropna()]
                shown = f" (correlation {', '.join(earlier)})" * bool(earlier)
                words.append(f"{name} {number(row['sd']) if row['sd'] else 0}{shown}")
            facts[term.label] = f"{term.codes.max() + 1:,} levels; SD of {', of '.join(words)}"
        if notes := self._differences:
            facts["Within and between"] = (
                f"{'; '.join(notes)}. A mixed model estimates neither slope. For both, add the "
                "groups' means of the regressor; for the first, use fixed effects"
            )
        return facts

    @cached_property
    @task("comparing slopes within and between groups")
    def _differences(self) -> list[str]:
        trip, order, names, notes = self.trip, self.trip.space.order, self.problem.names, []
        for group, codes in {t.group_label: t.codes for t in self.problem.random}.items():
            cells = Cells(codes if order is None else codes[order], int(codes.max()) + 1)
            tests = within_and_between(trip, cells, self.options.robust)
            notes += [
                f"the slope of {names[j]} is {number(within)} within levels of {group} but "
                f"{number(within + (test.estimate or 0.0))} between them"
                for j, (within, test) in tests.items()
                if test.pvalue * len(tests) < CLEARLY
            ]
        return notes

    def _band(
        self, pieces: Sequence[Piece], x: Floats, terms: Sequence[RandomTerm], level: float
    ) -> tuple[Floats, Floats]:
        """As `mean_band`, for the sum of some pieces, ``x @ coef`` and the effects of ``terms``.

        A predicted effect is uncertain in itself, and cancels part of the error in the rest of the
        model at its level's rows. A new level has the whole variance of the effects.
        """
        errors, levels, variance = self.errors, self._layout.levels(terms), np.zeros(len(x))
        for term, covariance in zip(terms, self.estimates.components, strict=False):
            variance += (term.codes < 0) * np.vecdot(term.columns.T @ covariance, term.columns.T)
        for rows in row_blocks(len(x), errors.linear.shape[1]):
            design = levels.sparse(rows)
            variance[rows] += self.variance * self._effects.predictor.variances(design)
            shift = design @ self._shared_loadings
            variance[rows] += np.vecdot(shift, shift - 2 * errors.loadings(pieces, x, rows))
        return errors.band(pieces, x, pointwise(level), variance)

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.problem.random)

    @cached_property
    def _effects(self) -> RandomEffects:
        """The fitted model for the effects, on the rows in their own order."""
        levels = self._layout.levels(self.problem.random, self.problem.weights)
        ratios = [each / self.variance for each in self.estimates.components[:-1]]
        return self._layout.effects(levels, ratios)

    @cached_property
    def _shared_loadings(self) -> Floats:
        """What the predicted effects take up of the loadings of the fitted rows."""
        members = self._effects.levels.sparse().T
        return self._effects.shared(total(weigh(members, self.problem.weights), self.blocks()))
