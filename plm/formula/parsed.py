"""A formula, once it has been read."""

from dataclasses import dataclass
from functools import cached_property

from plm.formula.expressions import Expression
from plm.formula.smooths import SmoothCall

Product = tuple[Expression, ...]


@dataclass(frozen=True)
class Formula:
    """A parsed formula. Each linear term lists the positions of its ``factors``.

    With instruments, the ``first_stage`` has them in place of the endogenous terms. Each of the two
    formulas lists, as ``excluded``, the labels of its terms that the other lacks.

    Each of the ``slopes`` is the variable of the fixed effect with the same label. Each ``random``
    term is a formula too, whose terms and any ``intercept`` vary by its ``group``.
    """

    text: str
    outcome: Expression
    factors: tuple[Expression, ...]
    terms: tuple[tuple[int, ...], ...]
    smooths: tuple[SmoothCall, ...]
    has_dot: bool = False
    offsets: tuple[Expression, ...] = ()
    effects: tuple[Expression, ...] = ()
    first_stage: "Formula | None" = None
    excluded: tuple[str, ...] = ()
    slopes: tuple[Expression, ...] = ()
    random: tuple["Formula", ...] = ()
    group: Expression | None = None
    intercept: bool = True

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The name of each linear term."""
        return tuple(":".join(self.factors[i].label for i in term) for term in self.terms)

    @cached_property
    def alone(self) -> dict[int, Expression]:
        """The factors that are terms on their own, by position."""
        return {term[0]: self.factors[term[0]] for term in self.terms if len(term) == 1}

    def products(self, excluded: bool = False) -> list[Product]:
        """The factors of each linear term that is not, or that is, among those excluded."""
        pairs = zip(self.terms, self.labels, strict=True)
        own = (term for term, label in pairs if (label in self.excluded) == excluded)
        return [tuple(self.factors[i] for i in term) for term in own]

    @cached_property
    def instruments(self) -> tuple[Expression, ...]:
        """The factors of the first stage."""
        return self.first_stage.factors if self.first_stage else ()

    @cached_property
    def smoothed(self) -> tuple[Expression, ...]:
        """What the columns of u hold: every smooth variable, and then every ``by``."""
        variables = [variable for call in self.smooths for variable in call.variables]
        return (*variables, *(call.by for call in self.smooths if call.by is not None))

    @cached_property
    def predictors(self) -> tuple[Expression, ...]:
        """All that a prediction needs, but the `groups`."""
        varying = (*self.slopes, *(factor for term in self.random for factor in term.factors))
        return (*self.factors, *self.smoothed, *self.offsets, *self.effects, *varying)

    @cached_property
    def groups(self) -> tuple[Expression, ...]:
        """The grouping of each random term."""
        return tuple(term.group for term in self.random if term.group is not None)
