"""The one trip from a `Problem` to its coefficients and curves.

Beta is estimated beside the adjustment, and the curves are fitted to ``y - x'beta``, all as if the
rows were independent. Under a link those steps are repeated with working weights. Only then is any
dependence modelled, and it changes the curves alone. Only random effects also weight beta.
"""

from dataclasses import dataclass, replace

import numpy as np

from plm.core.arrays import Floats, weigh
from plm.core.cells import find_ties
from plm.core.dependence import INDEPENDENT, Dependence
from plm.core.progress import report
from plm.core.serial import andrews_lags, is_serial, is_series
from plm.engine.problem import Problem
from plm.engine.solver import Solution
from plm.estimators.adjustment import remove, stiffest
from plm.estimators.identification import check_size
from plm.estimators.linear import LinearFit
from plm.fitting.beta_error import freed
from plm.fitting.coefficients import Adjustment, choose_adjustment, estimate_slopes
from plm.fitting.curves import Curves, Smoothing
from plm.fitting.families import FAMILIES
from plm.fitting.mixed import mixed_slopes
from plm.fitting.reweighting import Reweighting, known_trials
from plm.fitting.workspace import Workspace, set_up
from plm.options import Options


@dataclass(frozen=True, eq=False)
class Trip:
    """A fit in standard units, on the workspace's rows. Under a link it is the last step's.

    Attributes
    ----------
    plain
        The curves as if the rows were independent. The levels of ``by`` factors come from these.
    smoothing
        The curves that are reported.
    dependence, serial
        The problem's; or the serial correlation that was found, and the variable that it is along.
    mixed
        Whether the smoothing's correlation is the formula's random effects.
    """

    method: str
    space: Workspace
    adjustment: Adjustment
    linear: LinearFit
    plain: Solution
    smoothing: Smoothing
    dependence: Dependence
    serial: str | None = None
    mixed: bool = False

    @property
    def partial(self) -> Floats:
        """``y - x'beta``, to which the curves were fitted."""
        return self.space.partial(self.linear.beta, self.space.slopes)


def travel(problem: Problem, options: Options) -> Trip:
    """Fit the model."""
    trials = known_trials(problem, FAMILIES[options.family]) if options.linked else None
    n, p = problem.x.shape
    check_size(n, p, len(problem.smooths), known_variance=trials is not None)
    absorbs, instrumented = bool(problem.effects), bool(problem.instruments)
    method = options.resolve_method(len(problem.y), problem.smooths, absorbs, instrumented)
    report("stage 1 of 4 (the terms)")
    random = None
    if options.linked:
        reweighting = Reweighting.of(problem, FAMILIES[options.family], options)
        space, adjustment, linear, first = reweighting.solve()
    else:
        space, first = set_up(problem), None
        report("stage 2 of 4 (the coefficients)")
        adjustment = choose_adjustment(space)
        if problem.random:
            linear, random = mixed_slopes(problem, space, adjustment)
        else:
            linear = estimate_slopes(method, problem, space, adjustment, options)

    report("stage 3 of 4 (the curves)")
    r = space.partial(linear.beta, space.slopes)
    curves = Curves(space.basis, r, linear, adjustment.detail, options.features)
    if random:
        curves = replace(curves, random=random, x=[space.columns[j] for j in space.slopes])
    dependence, serial, smoothing = space.dependence, None, None
    if dependence.groups is None and options.robust:
        dependence, serial = _find_series(problem, space, r) or (dependence, None)
    if dependence.groups is not None:
        smoothing = curves.dependent(dependence, first)
    if smoothing and serial is not None:
        rho, periods = (
            smoothing.correlation.theta[0] if smoothing.correlation else 0.0,
            dependence.cells.size,
        )
        dependence = replace(dependence, lags=andrews_lags(rho, periods))
        if rho < 2 / np.sqrt(periods):
            dependence, serial, smoothing = INDEPENDENT, None, None

    # Under a link the fitted means keep beta's error, so the curves keep what cancels it.
    uncertain = None if options.linked else linear
    smoothing = smoothing or first or curves.independent
    plain = solution = freed(smoothing, space, uncertain)
    if dependence.groups is not None and (options.linked or space.levels) and not random:
        plain = freed(first or curves.independent, space, uncertain)
    smoothing = replace(smoothing, solution=solution)
    return Trip(
        method, space, adjustment, linear, plain, smoothing, dependence, serial, bool(random)
    )


def _find_series(problem: Problem, space: Workspace, r: Floats) -> tuple[Dependence, str] | None:
    """The periods of the first smooth variable that is a time with serially correlated errors."""
    for written, term in zip(problem.smooths, space.basis.terms, strict=False):
        if (bins := (term.pooled or term).bins) is None:
            continue
        times = space.u[:, written.columns[0]]
        ordered, ties = bins.ordered, bins.ties
        if term.period:
            ties = find_ties(ordered := np.sort(times))
        if not (written.axes[0].is_time or is_series(ordered, ties)):
            continue
        parts = stiffest(space.basis, space.p)
        scores = weigh(remove(space.basis, parts, r[None]).residuals[0], space.basis.weights)
        periods = np.unique(times, return_inverse=True)[1]
        if is_serial(periods, scores, 1 + max(part.modes / part.term.levels for part in parts)):
            return Dependence(periods, 0), written.axes[0].label
    return None
