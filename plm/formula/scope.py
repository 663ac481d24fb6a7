"""What each name in a formula means: a column, one of the caller's objects, or a transform."""

import copy
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from plm.formula.columns import Column, as_argument
from plm.formula.expressions import Expression, Name
from plm.formula.frames import header_key
from plm.formula.parsed import Formula
from plm.formula.syntax import parse
from plm.formula.transforms import FROM_R, PROVIDED
from plm.formula.trees import Packed, pack, unpack

_IMPORTED = PROVIDED | TRANSFORMS
_OTHER_ROWS = re.compile(r"\.(shift|diff|pct_change|rolling)\(")
_MAKE_IT_FIRST = (
    "Make the column first, in time order and within any groups, "
    "as in data['before'] = data['x'].shift(1)."
)
_INSTEAD = {
    **dict.fromkeys(("lag", "lead", "diff", "shift", "L", "D"), _MAKE_IT_FIRST),
    **dict.fromkeys(("lo", "pspline", "rcs"), "Write s(u) for a curve in u."),
    "offset": "Make it a term of its own, as in y ~ x + offset(z).",
    "ln": "Write log(x).",
}


@dataclass(frozen=True)
class Scope:
    """The meanings fixed at the fit, which prediction uses again.

    ``objects`` holds what came from the caller, and ``states`` what transforms have learnt.
    """

    columns: frozenset[Name]
    objects: dict[Name, Any]
    states: dict[str, dict[int, dict]] = field(default_factory=dict)

    def needs(self, expressions: Iterable[Expression]) -> dict[str, bool]:
        """The columns that the expressions use, and whether a blank in each loses the row."""
        needed: dict[str, bool] = {}
        for expression in expressions:
            for name in expression.names:
                if name in self.columns:
                    needed[name.text] = needed.get(name.text, False) or not expression.fills_blanks
        return needed

    def is_row_wise(self, expression: Expression) -> bool:
        """Whether it is certain that a row's value does not depend on the other rows."""
        own = (name for name in expression.names if name in self.objects)
        return expression.row_wise and not any(name.role == "function" for name in own)

    def meanings(self, expression: Expression, columns: Mapping[str, Column]) -> list[Any]:
        """What each name in an expression stands for."""
        # Arithmetic is several times as quick on arrays, but only a Series takes 0 and 1 as flags.
        bare = self.is_row_wise(expression) and not re.search("[&|^]", expression.source)
        return [self._meaning(name, columns, bare) for name in expression.names]

    def _meaning(self, name: Name, columns: Mapping[str, Column], bare: bool) -> Any:
        if name in self.columns:
            column = columns[name.text]
            return column if name.role == "levels" else as_argument(column, bare)
        if name not in self.objects:
            return PROVIDED[name.text] if name.text in PROVIDED else FROM_R[name.text]
        value = self.objects[name]
        try:
            return unpack(value.tree) if isinstance(value, Packed) else value
        except Exception as error:
            raise ValueError(
                f"Cannot predict: the formula uses your {name.text}, which cannot be found again "
                f"({error}). Define it at the top level of the same module, or fit again."
            ) from error


def bind(
    formula: Formula, headers: Mapping[str, Any], reserved: Sequence[str], caller: Mapping[str, Any]
) -> Formula:
    """Let ``by=`` follow a variable that names a column, and a dot stand for each idle column.

    The ``reserved`` columns, such as the weights, are not idle.
    """
    names = [call.by.label for call in formula.smooths if call.by is not None]
    held = tuple(
        (n, caller[n]) for n in names if n not in headers and isinstance(caller.get(n), str)
    )
    if held:
        formula = parse(formula.text, None, held)
    if not formula.has_dot:
        return formula
    variables = [formula.outcome, *formula.offsets, *formula.effects, *formula.slopes]
    variables += [*formula.groups, *(each for call in formula.smooths for each in call.variables)]
    for stage in (formula, formula.first_stage or formula):
        variables += [factor for term in stage.products(excluded=True) for factor in term]
    taken = [name.text for each in variables for name in each.names]
    keys = {header_key(name) for name in (*taken, *reserved)}
    return parse(formula.text, tuple(header for header in headers if header not in keys), held)


def resolve(
    expressions: Iterable[Expression],
    headers: Mapping[str, Any],
    index: pd.Index,
    caller: Mapping[str, Any],
) -> tuple[Scope, dict[str, pd.Series]]:
    """Look for each name in the data, then among the caller's variables, then the transforms.

    A caller's vector with one value for each row serves as a column, and is returned as one.
    A name found nowhere is taken for a column too, whose absence is then reported.
    """
    columns, objects, vectors = set(), {}, {}
    for expression in expressions:
        if _OTHER_ROWS.search(expression.source) and not expression.fills_blanks:
            raise ValueError(f"{expression.label} reads other rows. {_MAKE_IT_FIRST}")
        for name in expression.names:
            own = caller.get(name.text)
            known = own if name.text in caller else PROVIDED.get(name.text)
            # Importing np, log or poly from where we take them changes nothing.
            is_ours = name.text in PROVIDED and own is _IMPORTED[name.text]
            if name.role == "function":
                if callable(own) and name.text != "C" and not is_ours:
                    objects[name] = own
                elif name.text not in PROVIDED and name.text not in FROM_R:
                    raise ValueError(_undefined(name.text, expression.label))
            elif header_key(name.text) in headers and not (
                name.role == "owner" and isinstance(known, ModuleType)
            ):
                columns.add(name)
            elif _is_vector(own, index):
                columns.add(name)
                vectors[name.text] = _aligned(own, name.text, index)
            elif expression.is_name or name.role == "levels" or known is None:
                columns.add(name)
            elif isinstance(own, ModuleType):
                objects[name] = Packed(pack(own))  # A module can be neither copied nor pickled.
            elif name.text in caller:
                objects[name] = own if callable(own) else copy.deepcopy(own)
    return Scope(frozenset(columns), objects), vectors


def _undefined(function: str, label: str) -> str:
    in_numpy = isinstance(getattr(np, function, None), np.ufunc)
    advice = f"Write np.{function}() instead." if in_numpy else "Define or import it first."
    if function in ("te", "ti", "t2"):
        advice = f"Write {label.replace(f'{function}(', 's(')}, whatever the variables' units."
    return f"The formula calls {function}(), which is not defined. {_INSTEAD.get(function, advice)}"


def _is_vector(value: Any, index: pd.Index) -> bool:
    vector = isinstance(value, np.ndarray | pd.Series | pd.Index | pd.Categorical | list)
    return vector and len(value) == len(index) and np.ndim(value) == 1


def _aligned(vector: Any, name: str, index: pd.Index) -> pd.Series:
    if isinstance(vector, pd.Series) and not vector.index.equals(index):
        raise ValueError(
            f"{name!r} is not a column of the data, and your variable of that name has another "
            "index. Add it to the data as a column."
        )
    return pd.Series(vector, name=name)
