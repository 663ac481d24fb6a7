"""What a summary says about a fit: its facts, its smooth terms, and its methods in words."""

import numpy as np
import pandas as pd

from plm.core.cells import is_nested
from plm.core.words import listing
from plm.formula.problem import Sample, Specification
from plm.inference.settings import BINOMIAL
from plm.results.generalised import Generalised
from plm.results.mixed import Mixed
from plm.results.model import Model
from plm.results.summary import number

BEYOND = 0.25  # of the rows; a group of ten that is spread like the rest misses about 18%

DEFINITION = (
    'The method is defined in the chapter "The default estimator" of The Partially Linear Model: A '
    "reproducibility companion (the plm project, 2027)."
)
_METHODS = {
    "difference": "by differencing rows that are neighbours in the smooth variable (Wang, Brown "
    "and Cai, 2011), after removing a regression spline",
    "spline": "by least squares beside regression splines",
    "robinson": "from the residuals of local linear fits of the outcome and the regressors "
    "(Robinson, 1988)",
    "integration": "by marginal integration (after Chokri and Louani, 2011)",
    "maximum likelihood": "by maximum likelihood",
    "reweighted splines": "by iteratively reweighted least squares, beside regression splines",
    "least squares": "by least squares",
    "generalised least squares": "by generalised least squares, beside regression splines for any "
    "smooth terms, with variance components from restricted maximum likelihood",
    "two-stage least squares": "by two-stage least squares, with any smooth terms removed from the "
    "outcome, the regressors and the instruments alike",
}


def describe(specification: Specification, sample: Sample, model: Model) -> dict[str, str]:
    """The facts that head a summary."""
    rows = f"{len(sample.y):,}"
    if dropped := len(sample.rows.index) - len(sample.y):
        causes = [f"{count:,} blank in {name}" for name, count in sample.blanks.items()]
        causes += [f"{sample.zero_weights:,} of weight zero"] * bool(sample.zero_weights)
        if sample.eventless:
            separated = ", or zeros that the effects separate" * (len(model.problem.effects) > 1)
            causes.append(
                f"{sample.eventless:,} in levels of a fixed effect with only zeros{separated}"
            )
        rows += f" used, {dropped:,} dropped ({'; '.join(causes)})"
    facts = {"Formula": " ".join(specification.formula.text.split()), "Rows": rows}
    if isinstance(model, Generalised):
        facts["Family"] = model.family.name
        if model.options.family == "binomial":
            facts["Event"] = f"{specification.formula.outcome.label} is {sample.event or 1}"
    if sample.sampling.weights is not None:
        facts["Weights"] = sample.sampling.weights
    facts |= model.estimates.settings | _overlap(model) | _effects(model) | _instruments(model)
    facts |= model.facts() if isinstance(model, Mixed) else {}
    if redundant := specification.design.redundant:
        facts["Dropped"] = f"{listing(redundant.values())}, redundant beside the fixed effects"
    if sample.grouping is not None:
        facts["Time" if sample.sampling.cluster is None else "Clustered by"] = sample.grouping
    for smooth, curve in zip(specification.smooths, model.estimates.curves, strict=True):
        facts[smooth.text] = curve.description
    if model.options.linked:
        deviance = f"{number(model.deviance)}, {model.rsquared:.1%} explained"
        return facts | {"Deviance": deviance, "Dispersion": f"{number(model.scale)} (Pearson)"}
    fit = {"Residual SD": number(np.sqrt(model.variance)), "R-squared": f"{model.rsquared:.3f}"}
    if (within := model.rsquared_within) is not None:
        fit["Within R-squared"] = f"{within:.3f}"
    return facts | fit


def _overlap(model: Model) -> dict[str, str]:
    """Which groups' coefficients rest on curves that are continued far past their own rows."""
    words = []
    for j, smooth in enumerate(model.problem.smooths):
        if not (model.estimates.same_u and smooth.levels and smooth.by_coefficients):
            continue
        values = model.problem.u[:, list(smooth.columns)]
        outside = (
            ((values < ends[:, 0]) | (values > ends[:, 1])).any(1) for ends in model.ranges[j]
        )
        pairs = zip(smooth.levels, outside, strict=True)
        if far := [level for level, rows in pairs if rows.mean() > BEYOND and not smooth.period]:
            words.append(
                f"over {BEYOND:.0%} of the rows lie outside the range of {smooth.label} where "
                f"{smooth.by} is {listing(far)}, so the groups' coefficients rest on extrapolation"
            )
    return {"Overlap": "; ".join(words)} if words else {}


def _effects(model: Model) -> dict[str, str]:
    if not model.problem.effects:
        return {}
    effects, dependence, words = model.effects, model.estimates.dependence, []
    clusters = [dependence.cells.codes, *dependence.others] if dependence.clustered else []
    alone = np.zeros(effects.n, bool)
    for name in model.problem.effects:
        cells = effects.cells[name]
        alone |= (cells.counts == 1)[cells.codes]
        nested = any(is_nested(cells, codes) for codes in clusters)
        words.append(f"{name} ({cells.size:,} levels{', nested in clusters' * nested})")
    words = [", ".join(words), f"{effects.rank:,} df"]
    if redundant := effects.redundant:
        words.append(f"{redundant:,} redundant, as the levels are nested or disconnected")
    if alone.any():
        words.append(f"{np.count_nonzero(alone):,} singleton rows, fitted exactly")
    return {"Fixed effects": "; ".join(words)}


def _instruments(model: Model) -> dict[str, str]:
    stage, instruments = model.first_stage, model.problem.instruments
    if stage is None or instruments is None:
        return {}
    facts = {
        "Instruments": listing(instruments.names),
        "First-stage F": ", ".join(
            f"{number(t.statistic)} for {name}" for name, t in stage.strength.items()
        ),
    }
    if several := len(stage.strength) > 1:
        facts["First-stage F"] += ", each given the others (Sanderson-Windmeijer)"
    if stage.agreement is not None:
        facts["Over-identification"] = str(stage.agreement).splitlines()[-1]
    own = "intervals and p-values" if several else "interval and p-value"
    facts["Anderson-Rubin"] = f"the {own} of {', '.join(stage.strength)}"
    if (doubt := stage.weak.doubt) > 0.001:  # the least alpha in common use
        most = int(1000 * (1 - doubt)) / 10
        facts["Weak instruments"] = (
            f"intervals above {most:g}% confidence may be unbounded, as "
            "the first stage is not significant at that level. The p-values allow for this"
        )
    return facts


def smooth_table(model: Model) -> pd.DataFrame:
    """Each term's degrees of freedom and two p-values, blank where a test does not apply."""

    def pvalue(j: int, null: str) -> float:
        try:
            return model.test_shape(j, null).pvalue
        except ValueError:
            return np.nan

    curves, names = model.estimates.curves, [smooth.text for smooth in model.problem.smooths]
    rows = [[c.df, pvalue(j, "constant"), pvalue(j, "linear")] for j, c in enumerate(curves)]
    return pd.DataFrame(rows, names, ["edf", "no effect", "linear"], dtype=float)


def methods(model: Model) -> str:
    """A paragraph for a methods section."""
    estimates, options = model.estimates, model.options
    dependence, method = estimates.dependence, estimates.settings["Method"]
    if model.problem.random:
        errors = "take the random effects' model to be right"
        if options.robust:
            errors = "allow any correlation within groups, and are at least those of the model"
    elif dependence.groups is None:
        errors = "allow unequal variances (HC2; MacKinnon and White, 1985)"
        plain = "the family's variance, times a constant" if options.linked else "equal variance"
        errors = errors if options.robust else f"assume independent errors of {plain}"
        if estimates.settings.get("Covariance") == BINOMIAL:
            errors = "are binomial, since Pearson's test finds no overdispersion"
    elif dependence.lags is None:
        errors = "allow for clusters (CR2; Bell and McCaffrey, 2002)"
        errors += ", in several ways (after Cameron, Gelbach and Miller, 2011)" * bool(
            dependence.others
        )
    else:
        errors = (
            f"allow serial correlation up to {dependence.lags} lags (after Newey and West, 1987)"
        )
    sentences = [f"Coefficients were estimated {_METHODS[method]}.", f"Standard errors {errors}."]
    if flexibility := estimates.settings.get("Adjustment"):
        sentences.insert(1, f"They were adjusted for {flexibility.replace('; ', ', and for ')}.")
    if isinstance(model, Generalised):
        sentences.insert(0, f"The model is for the {model.family.scale} of the outcome.")
    if estimates.curves:
        kinds = " and ".join(dict.fromkeys(c.description.split(",")[0] for c in estimates.curves))
        engine = (
            "penalised splines, smoothed by restricted maximum likelihood (Wood and Fasiolo, 2017)"
        )
        sentences += [
            f"The smooth terms are {f'fitted as {kinds}' if options.classical else engine}.",
            "Their tests are generalised likelihood ratios (Fan, Zhang and Zhang, 2001).",
        ]
    if estimates.same_u:  # a fit that an earlier release stored was made in another way
        sentences.append(DEFINITION)
    return " ".join(sentences)
