"""The stored form of a fit: a tree of dicts, lists, text, numbers, None and plain arrays.

A saved file and a pickle hold the same tree, which names no class of this package. Loading reads no
formula, checks no input and imports none of the caller's modules; those are sought at prediction.
"""

from typing import Any

from plm.core.dependence import Dependence
from plm.engine.problem import Instruments, RandomTerm
from plm.formula.axes import Axis
from plm.formula.design import Design, Dummies
from plm.formula.expressions import Expression, Name
from plm.formula.factors import Categories
from plm.formula.parsed import Formula
from plm.formula.predictors import Rows
from plm.formula.problem import Sample, Specification, problem_of
from plm.formula.sampling import Sampling
from plm.formula.scope import Scope
from plm.formula.smooths import SmoothCall
from plm.formula.trees import Packed, pack, unpack
from plm.inference.covariance import Covariance
from plm.inference.estimates import Estimates
from plm.options import Options
from plm.results.generalised import model_of
from plm.results.model import Model
from plm.terms.curve import Curve
from plm.terms.smooth import Smooth

VERSION = 2

# These names are part of the format: changing one needs a new version, and a step in `migration`.
_FIELDS: dict[type, tuple[str, ...]] = {
    Expression: ("label", "source", "fills_blanks", "row_wise"),
    Formula: ("text", "terms", "has_dot", "intercept"),
    Design: ("labels", "products", "names", "pieces", "levels", "tables", "redundant"),
    Dummies: ("variable", "levels", "names", "references"),
    Axis: ("label", "origin", "log_base", "inner_label", "clock"),
    Smooth: (
        *("label", "text", "columns", "df", "k", "shape", "period"),
        *("by", "by_column", "levels", "by_coefficients", "by_rows"),
    ),
    Categories: ("codes", "levels", "declared"),
    Rows: ("x", "u", "index", "kept", "offset", "effects", "slopes"),
    RandomTerm: ("label", "group_label", "names", "codes", "columns"),
    Dependence: ("groups", "lags", "others"),
    Instruments: ("z", "names", "endogenous"),
    Sampling: ("weights", "cluster", "time", "hac_lags"),
    Sample: (
        "y",
        "weights",
        "grouping",
        "blanks",
        "zero_weights",
        "weight_scale",
        "event",
        "eventless",
        "trials",
    ),
    Options: ("method", "order", "sequence", "smoother", "bandwidth", "cov_type", "family"),
    Covariance: (
        *("standard", "df", "units", "influence", "common"),
        *("inflation", "clusters", "correlation", "windows", "plain"),
    ),
    Curve: ("grid", "tables", "df", "description", "by", "period"),
    Estimates: (
        "coef",
        "fitted",
        "settings",
        "effects",
        "absorbed",
        "same_u",
        "random",
        "components",
    ),
}
# The fields that hold a further record, or a tuple of them, or None.
_NESTED: dict[type, dict[str, type]] = {
    Formula: dict.fromkeys(
        ("outcome", "group", "factors", "offsets", "effects", "slopes"), Expression
    ),
    Smooth: {"axes": Axis},
    Rows: {"random": RandomTerm},
    Sample: {
        "rows": Rows,
        "dependence": Dependence,
        "sampling": Sampling,
        "instruments": Instruments,
    },
}


class UnreadableError(ValueError):
    """A file that is whole, but holds something else or a later format."""


def to_state(specification: Specification, sample: Sample, model: Model) -> dict[str, Any]:
    """The tree for a fit."""
    estimates = model.estimates
    return {
        "version": VERSION,
        "problem": {"version": VERSION} | problem_state(specification, sample),
        "options": _fields(model.options),
        "estimates": _fields(estimates),
        "covariance": _fields(estimates.covariance),
        "dependence": _fields(estimates.dependence),
        "curves": _fields(estimates.curves),
    }


def from_state(state: dict[str, Any]) -> tuple[Specification, Sample, Model]:
    """The parts of the fit that a tree holds."""
    if state["version"] > VERSION:
        raise UnreadableError(
            f"This fit is stored in format {state['version']}, and this release of plm reads up "
            f"to format {VERSION}. Upgrade plm."
        )

    specification, sample = problem_from_state(state["problem"])
    estimates = _build(
        Estimates,
        state["estimates"],
        covariance=_build(Covariance, state["covariance"]),
        dependence=_build(Dependence, state["dependence"]),
        curves=_build(Curve, state["curves"]),
    )
    problem = problem_of(specification, sample)
    return specification, sample, model_of(problem, _build(Options, state["options"]), estimates)


def problem_state(specification: Specification, sample: Sample) -> dict[str, Any]:
    """The tree for a fit's formula and data. It shares the large arrays, and does not copy them."""
    formula, scope, design = specification.formula, specification.scope, specification.design
    state = {
        **_linear_state(formula, design),
        "columns": sorted(map(list, scope.columns)),
        "objects": [[*name, pack(value)] for name, value in scope.objects.items()],
        "learnt": pack(scope.states),
        "smooths": [
            _fields(smooth, variables=_fields(call.variables), by_expression=_fields(call.by))
            for call, smooth in zip(formula.smooths, specification.smooths, strict=True)
        ],
        "probe": None,
        "levels": pack(specification.levels),
        "eventless": pack(specification.eventless),
        "sample": _fields(sample, columns=_stored(sample.columns), dropped=_stored(sample.dropped)),
    }
    if specification.probe is not None:
        columns, expected = specification.probe
        factors = {name: c for name, c in columns.items() if isinstance(c, Categories)}
        state["probe"] = {
            "factors": [[name, _fields(column)] for name, column in factors.items()],
            "others": pack({name: c for name, c in columns.items() if name not in factors}),
            "expected": expected,
        }
    return state


def problem_from_state(state: dict[str, Any]) -> tuple[Specification, Sample]:
    """Undo `problem_state`."""
    calls = tuple(
        SmoothCall(
            each["text"],
            _build(Expression, each["variables"]),
            _build(Expression, each["by_expression"]),
        )
        for each in state["smooths"]
    )
    formula, design = _linear(state, calls)
    scope = Scope(
        frozenset(Name(*name) for name in state["columns"]),
        {Name(text, role): Packed(tree) for text, role, tree in state["objects"]},
        unpack(state["learnt"]),
    )
    smooths, probe = _build(Smooth, state["smooths"]), state["probe"]
    if probe is not None:
        factors = {name: _build(Categories, column) for name, column in probe["factors"]}
        probe = factors | unpack(probe["others"]), probe["expected"]
    levels = unpack(state["levels"]), unpack(state.get("eventless", pack({})))
    # Earlier fits lack these two.
    columns = {key: _columns(state["sample"].get(key, [])) for key in ("columns", "dropped")}
    sample = _build(Sample, state["sample"], **columns)
    return Specification(formula, scope, design, smooths, probe, *levels), sample


def _linear_state(formula: Formula, design: Design) -> dict[str, Any]:
    """The tree for a formula and its design. Each random term is such a pair too."""
    return {
        "formula": _fields(formula),
        "design": _fields(design, terms=[[k, v.start, v.stop] for k, v in design.terms.items()]),
        "dummies": [[label, _fields(each)] for label, each in design.dummies.items()],
        "random": [*map(_linear_state, formula.random, design.random)],
    }


def _linear(state: dict[str, Any], calls: tuple[SmoothCall, ...] = ()) -> tuple[Formula, Design]:
    """Undo `_linear_state`."""
    random = [*map(_linear, state.get("random", ()))]
    formula = _build(Formula, state["formula"], smooths=calls, random=tuple(f for f, _ in random))
    return formula, _build(
        Design,
        state["design"],
        terms={label: range(start, stop) for label, start, stop in state["design"]["terms"]},
        dummies={label: _build(Dummies, each) for label, each in state.get("dummies", ())},
        random=tuple(design for _, design in random),
    )


def unchecked(kind: type, fields: dict[str, Any]) -> Any:
    """Make a record without its constructor, whose checks a later release may tighten."""
    record: Any = object.__new__(kind)
    vars(record).update(fields)
    return record


def _fields(record: Any, **more: Any) -> Any:
    """The tree for a record, a tuple of them, or None."""
    if record is None or isinstance(record, tuple):
        return None if record is None else [*map(_fields, record)]
    kind = type(record)
    if kind is Expression:
        more["names"] = [*map(list, record.names)]
    more |= {name: _fields(getattr(record, name)) for name in _NESTED.get(kind, ())}
    return {name: pack(getattr(record, name)) for name in _FIELDS[kind]} | more


def _build(kind: type, state: Any, **more: Any) -> Any:
    """Undo `_fields`. A field that an older file lacks takes its default."""
    if not isinstance(state, dict):
        return None if state is None else tuple(_build(kind, each) for each in state)
    if kind is Expression:
        more["names"] = tuple(Name(*name) for name in state["names"])
    nested = _NESTED.get(kind, {}).items()
    more |= {name: _build(inner, state[name]) for name, inner in nested if name in state}
    fields = {name: unpack(state[name]) for name in _FIELDS[kind] if name in state} | more
    return unchecked(kind, fields) if kind in (Options, Sampling, Covariance) else kind(**fields)


def _stored(columns: dict[str, Any]) -> list[list]:
    """For each column its name, whether it is a factor, and its tree."""
    return [
        [name, True, _fields(column)]
        if isinstance(column, Categories)
        else [name, False, pack(column)]
        for name, column in columns.items()
    ]


def _columns(state: list[list]) -> dict[str, Any]:
    return {name: _build(Categories, c) if factor else unpack(c) for name, factor, c in state}
