"""A fitted model in words, for the terminal."""

import math

from lexigam.gam.text_gam import TextGAM
from lexigam.gam.words import WORD_COUNT


def describe(model: TextGAM, target: str) -> str:
    lines = (
        _term_lines(model, target)
        if len(model.terms_)
        else ["No word predicts better than the mean."]
    )
    outcome = f"log({target})" if model.log_target else target
    lines += [
        "",
        f"Cross-validated squared error of {outcome}, in the selection stages: {model.cv_error_:.4g}",
        f"The same for the mean alone: {model.null_error_:.4g}",
    ]
    if model.n_missing_:
        lines.append(f"Texts with no known word, given the average effect: {model.n_missing_:,}")
    return "\n".join(lines)


def _term_lines(model: TextGAM, target: str) -> list[str]:
    terms = model.terms_.sort("importance", descending=True)
    names = ["".join(filter(str.isprintable, name)) for name in terms["term"]]
    width = max(map(len, [*names, "word"]))
    lines = [
        f"{len(model.words_)} of {len(model.candidates_) - 1:,} words chosen, most important first.",
        f"Effect: the word's term in texts that hold it against texts that do not, on {target}.",
    ]
    if WORD_COUNT in names:
        lines.append("For the word count it is long texts against short ones.")
    lines += ["", f"{'word':<{width}}  {'direction':<9}  {'effect':>10}  {'importance':>10}"]
    for name, effect, importance in zip(names, terms["effect"], terms["importance"], strict=True):
        size = f"{math.expm1(effect):+.0%}" if model.log_target else f"{effect:+.4g}"
        lines.append(
            f"{name:<{width}}  {'raises' if effect > 0 else 'lowers':<9}  {size:>10}  {importance:>10.3g}"
        )
    return lines
