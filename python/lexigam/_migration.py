"""The one place that knows what older model files lack. All other code reads today's format."""

from typing import Any


def upgraded(header: dict[str, Any]) -> dict[str, Any]:
    """The `model` of a file's header, as the newest format would have it."""
    model: dict[str, Any] = header["model"]
    if header["format"] < 2:
        _to_format_2(header["kind"], model)
    if header["format"] < 3:
        _to_format_3(header["kind"], model)
    return model


def _to_format_3(kind: str, model: dict[str, Any]) -> None:
    if kind in ("ThreeStageGAM", "TextGAM"):
        fitted = model["fitted"]
        _fill(fitted["outcome"], bounds=None)
        for component in fitted["components"]:
            _fill(component, pairs=[])
        for joint in filter(None, (it.get("joint") for it in fitted["components"])):
            _fill(joint, corrections=[])
        _fill(
            fitted, levels=[], has_spelling=False, least_squares=[0.0] * fitted.get("lexicons", 0)
        )
        _fill(fitted, level_effects=None, columns=None, provenance=None)
        _fill(fitted, scores={}, confusion=None, thresholds=None)
        _fill(
            fitted, word_tests=fitted["word_effects"] and _word_tests(dict(fitted["word_effects"]))
        )
    if kind == "TextGAM":
        _fill(model["state"], notations_={}, _found_roles=None, _has_default_vectors=False)
        # The estimator would default these, but a job's hash of the model must not depend on that.
        _fill(model["parameters"], encoder=None, layers=-2, interactions=None, notations=None)
    if kind == "Scorecard":
        _fill(model["card"]["layout"], notations={})
        for column in model["card"]["columns"]:
            if column["kind"] == "text":
                _fill(column, ends_sentences=False)
            if column["kind"] == "factor":
                _fill(column, is_partial=False, matches_as_gam=True)


def _word_tests(effects: dict[str, list[Any]]) -> list[Any]:
    """Older files have no `q`, so a word is clear if its jackknife band excludes zero."""
    bands = zip(effects["lower"], effects["upper"], strict=True)
    is_clear = [lower is not None and (lower > 0 or upper < 0) for lower, upper in bands]
    return [["q", [None] * len(is_clear)], ["is_clear", is_clear]]


def _to_format_2(kind: str, model: dict[str, Any]) -> None:
    if kind in ("ThreeStageGAM", "TextGAM"):
        fitted = model["fitted"]
        _fill(fitted, word_effects=None, spread=None, target=None, validates_model=False)
        _fill(fitted["outcome"], expected_logs=None)
        for component in fitted["components"]:
            _fill(component, ceiling=None, blank=0.0)
    if kind == "TextGAM":
        _fill(model["parameters"], lexicon=False, cap="auto", monotone=None)
        columns = model["state"]["columns_"]
        for name in ("exposure", "offset", "weights"):
            # Release 0.1.0 took a number here, ignored it and saved it.
            if isinstance(columns[name], int | float):
                columns[name] = None


def _fill(saved: dict[str, Any], **defaults: Any) -> None:
    saved |= defaults | saved
