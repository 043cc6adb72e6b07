"""The paragraph that a paper needs: this model's own data, method, settings, folds and version."""

from typing import Any

from lexigam.gam.model.fitted import FALSE_DISCOVERY_RATE, Fitted
from lexigam.gam.terms.levels import LargeFactor
from lexigam.report import facts
from lexigam.report.numbers import counted
from lexigam.report.words import has_bands


def methods(fitted: Fitted, settings: dict[str, Any]) -> str:
    """The methods paragraph. `settings` are the arguments that differ from their defaults."""
    origin, vectors = fitted.provenance, fitted.candidates.vectors
    # A fit from before format 3 does not know its texts' names, and half a list would mislead.
    covariates = fitted.candidates.covariates if vectors is None else []
    names = [it.name for it in fitted.columns or covariates]
    inputs = f" and {counted(len(names), 'input column')} ({facts.listed(names, 30)})" * bool(names)
    software = f"lexigam {origin.version if origin else '0.3.0 or earlier'}"
    sentences = [
        f"We modelled {facts.subject(fitted)} with a generalised additive model "
        f"({facts.family_name(fitted)}), fitted by {software} to "
        f"{counted(facts.training_rows(fitted), 'row')}{inputs}.",
        f"The model has {facts.makeup(fitted)}.",
    ]
    if vectors is not None:
        sentences.append(
            f"Words were compared by the cosines of {vectors.dim}-dimensional word vectors."
        )
    if fitted.lexicon is not None:
        sentences.append(
            "The lexicon is a ridge regression on words and pairs of words, and the texts' "
            "out-of-fold score was calibrated to the outcome."
        )
    if factors := [it.name for it in fitted.chosen.of_kind(LargeFactor) if it.is_column]:
        sentences.append(f"The levels of {facts.listed(factors, 30)} were random effects.")
    if origin and fitted.validation.cv_error is not None:
        scores = [it.phrase for it in facts.headlines(fitted, None)]
        sentences.append(
            f"Terms and penalties were chosen, and accuracy estimated, by {origin.folds}"
            + f": {facts.listed(scores)}" * bool(scores)
            + "."
        )
    if origin and has_bands(fitted):
        sentences.append(
            "A word's effect is the mean change in the linear predictor on deleting it. Each was "
            "tested on the out-of-fold residuals, with standard errors that allow for related "
            f"rows, at a false discovery rate of {FALSE_DISCOVERY_RATE:.0%} within each text "
            "column (Benjamini and Hochberg, 1995)."
        )
    spelt = ", ".join(f"{name}={it!r}" for name, it in settings.items())
    sentences.append(f"Its settings include {spelt}." if spelt else "")
    return " ".join(sentences).strip()
