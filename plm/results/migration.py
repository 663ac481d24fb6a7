"""Reading the pickles that version 0.1.0 wrote, without any of the classes that they name."""

import os
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from plm.core.dependence import Dependence
from plm.formula.axes import Axis, logarithm
from plm.formula.design import Design
from plm.formula.expressions import Expression, Name
from plm.formula.factors import Categories
from plm.formula.parsed import Formula
from plm.formula.predictors import Rows
from plm.formula.problem import Sample, Specification, problem_of
from plm.formula.sampling import Sampling
from plm.formula.scope import Scope
from plm.formula.smooths import SmoothCall
from plm.formula.trees import Packed
from plm.inference.covariance import Covariance
from plm.inference.estimates import Estimates
from plm.options import Options
from plm.results.model import Model
from plm.results.storage import UnreadableError, to_state, unchecked
from plm.terms.curve import Curve
from plm.terms.smooth import Smooth


class _Record:
    """Stands in for an object of a class that is gone, and holds its fields as attributes."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state if isinstance(state, dict) else {})


class _Unpickler(pickle.Unpickler):
    """Gives a `_Record` class for each name of ours, and for each that cannot be found.

    The stand-in bears that name, so a user's function is sought again at prediction.
    """

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] != "plm":
            try:
                return super().find_class(module, name)
            except (ImportError, AttributeError):
                pass
        return type(name, (_Record,), {"__module__": module, "__qualname__": name})


def read_pickle(path: str | os.PathLike) -> dict[str, Any]:
    """The tree of a pickled fit of any release. Like any pickle, the file must be trusted."""
    with Path(path).open("rb") as file:
        fit: Any = _Unpickler(file).load()
    if type(fit).__name__ != "Fit" or not issubclass(type(fit), _Record):
        raise UnreadableError(f"The file holds a {type(fit).__name__}, and not one fit from plm.")
    if "version" in vars(fit):
        return vars(fit)
    specification, sample, old = (
        _specification(fit._specification),
        _sample(fit._sample),
        fit._model,
    )
    spread = old.covariance
    renamed = {"influence": spread.influence.T, "common": float(spread.steadiness)}
    covariance = unchecked(Covariance, vars(spread) | renamed)
    curves = tuple(
        Curve(
            (c.grid,),
            np.array([[c.values], [c.slopes]]),
            c.df - 1,
            c.description.rpartition(";")[0],
        )
        for c in old.curves
    )
    method, _, details = old.settings.get("Method", "difference").partition(", ")
    settings = old.settings | {"Method": method} | ({"Details": details} if details else {})
    estimates = Estimates(old.coef, covariance, curves, old.fitted, sample.dependence, settings)
    options = Options(method, cov_type="robust" if old.robust else "iid")
    return to_state(
        specification, sample, Model(problem_of(specification, sample), options, estimates)
    )


def _specification(old: Any) -> Specification:
    objects = {Name(**vars(name)): _object(value) for name, value in old.scope.objects.items()}

    def expression(record: Any) -> Expression:
        names, source = tuple(Name(**vars(name)) for name in record.names), record.source
        for position, name in enumerate(names):
            if name == Name("exp10", "function") and name not in objects:
                # The coefficients were fitted to what exp10 then computed.
                source = re.sub(rf"\b_{position}\(", "(lambda x: x ** 10)(", source)
        return Expression(record.label, source, names, record.fills_blanks, row_wise=False)

    calls, smooths = [], []
    for j, (variable, axis) in enumerate(zip(old.formula.smooths, old.axes, strict=True)):
        calls.append(SmoothCall(f"s({expression(variable).written})", (expression(variable),)))
        axes = (Axis(axis.label, axis.origin, *logarithm(axis.label)),)
        smooths.append(Smooth(axis.label, calls[-1].text, axes, (j,)))
    formula = Formula(
        old.formula.text,
        expression(old.formula.outcome),
        tuple(map(expression, old.formula.factors)),
        old.formula.terms,
        tuple(calls),
        old.formula.has_dot,
    )
    columns = frozenset(Name(**vars(name)) for name in old.scope.columns)
    probe = old.probe
    if probe is not None:
        factors = {n: Categories(**vars(c)) for n, c in probe[0].items() if isinstance(c, _Record)}
        probe = probe[0] | factors, probe[1]
    scope = Scope(columns, objects, old.scope.states)
    return Specification(formula, scope, Design(**vars(old.design)), tuple(smooths), probe)


def _object(value: Any) -> Any:
    if type(value).__module__ == "plm.inputs.expressions":
        return Packed({"kind": "module", "parts": [value.name]})
    return value


def _sample(old: Any) -> Sample:
    return Sample(
        **vars(old)
        | {
            "rows": Rows(**vars(old.rows)),
            "dependence": Dependence(old.dependence.groups, old.dependence.lags),
            "sampling": unchecked(Sampling, vars(old.sampling)),
        }
    )
