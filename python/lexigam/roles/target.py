"""Which rows have an outcome, and the family that suits it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from lexigam._arrays import Floats
from lexigam._columns import TEXT_TYPES
from lexigam._row_names import name_rows
from lexigam._warn import warn
from lexigam.cells.notation import Notation
from lexigam.cells.numbers import has_codes, is_missing
from lexigam.cells.reading import invalid_cells
from lexigam.errors import InputError
from lexigam.gam.data.families import CLASS_FAMILIES
from lexigam.gam.data.frames import as_numbers, is_numeric
from lexigam.roles.columns import FEW, share

_SKEWED = 2
_SMALL_COUNT = 100


def usable_outcomes(
    cells: pl.Series, settings: Mapping[str, Any], notation: Notation | None
) -> tuple[pl.Series, Notation | None]:
    """The target with a null for each cell that is no outcome, and its notation if it needs one."""
    if cells.dtype not in TEXT_TYPES and not is_numeric(cells):
        raise InputError(f"the target {cells.name!r} holds {cells.dtype}, not numbers or classes")
    usable = cells
    if cells.dtype == pl.Enum and settings.get("family") == "ordinal":
        notation = None
    elif cells.dtype.is_float():
        usable = cells.set(~cells.is_finite().fill_null(True), None)
    elif cells.dtype in TEXT_TYPES:
        usable, notation = _usable_strings(cells, settings, notation)
    if not usable.count():
        raise InputError(f"there are no rows with a usable {cells.name!r}, among {len(cells):,}")
    if usable.has_nulls():
        rows = usable.is_null().arg_true()
        # A cell that says something is the more telling example.
        row = rows[int(cells.gather(rows).is_not_null().arg_max() or 0)]
        example = "an empty cell" if cells[row] is None else repr(str(cells[row])[:60])
        warn(
            f"{len(rows):,} of {len(cells):,} rows are left out, as they have no usable "
            f"{cells.name!r}, such as {example} in {name_rows([row])}",
            stacklevel=4,
        )
    return usable, notation


def outcomes_for_model(
    cells: pl.Series, classes: list[Any] | None, notation: Notation | None
) -> tuple[pl.Series, Notation | None]:
    """`usable_outcomes` for a model that is fitted already, to these `classes` or to numbers."""
    if classes is None or not isinstance(classes[0], str):
        return usable_outcomes(cells, {"family": "gaussian"}, notation)
    if cells.dtype == pl.String:
        cells = cells.set(is_missing(cells) & ~cells.is_in(classes).fill_null(True), None)
    return usable_outcomes(cells, {"family": "multinomial"}, None)


def _usable_strings(
    cells: pl.Series, settings: Mapping[str, Any], notation: Notation | None
) -> tuple[pl.Series, Notation | None]:
    family, text = settings.get("family"), cells.cast(pl.String)
    text = text.set(text.str.strip_chars() == "", None)
    is_amount = bool(settings.get("log_target")) or family not in (None, "binomial", "multinomial")
    is_amount |= notation is not None and family not in CLASS_FAMILIES
    has_two = text.drop_nulls().n_unique() == 2
    if notation is None and (family == "multinomial" or (family == "binomial" and has_two)):
        return text, None
    is_blank, numbers = is_missing(text), notation or Notation(kind="number")
    if is_amount or notation or (cells.dtype == pl.String and not has_codes(text)):
        is_invalid = invalid_cells(text, numbers)
        is_first = text.is_first_distinct()
        of_distinct = share(is_invalid & is_first, text.filter(is_first))
        if min(share(is_invalid, text), of_distinct) <= (0.5 if is_amount else FEW):
            return text.set(is_invalid | is_blank, None), numbers
    if is_amount:
        # Reading it then names the first word.
        return text, numbers
    # "None" is a class, as of damage, and so is any other such word that is common.
    is_blank &= text.str.strip_chars().str.to_lowercase().ne_missing("none")
    if (is_blank & text.is_not_null()).sum() <= FEW * text.count():
        text = text.set(is_blank, None)
    labels = text.drop_nulls().unique(maintain_order=True)
    may_be_amounts = family is None and cells.dtype == pl.String and not has_codes(labels)
    if may_be_amounts and 2 < len(labels) < 2 * labels.str.contains(r"^\W*\d").sum():
        raise InputError(
            f"the target {cells.name!r} is mostly figures, but "
            f"{labels.filter(invalid_cells(labels, numbers))[0][:60]!r} is not a number; if it is "
            'classes, give `family="binomial"` or `family="multinomial"`'
        )
    return text, None


def family_for(y: pl.Series, settings: Mapping[str, Any]) -> tuple[dict[str, Any], str]:
    """The arguments that set the family, and the reason. Those among `settings` rule some out."""
    if (family := settings.get("family")) is not None:
        return {}, f"{family}, as given"
    if settings.get("log_target"):
        return {"family": "gaussian"}, "gaussian of its log, as given"
    if (count := y.n_unique()) == 1:
        raise InputError(f"the target {y.name!r} is the same in every row, so nothing predicts it")
    if y.dtype in TEXT_TYPES:
        name, why = "binomial" if count == 2 else "multinomial", f"it has {count:,} classes"
    else:
        name, why = _family_of_numbers(as_numbers("the target", y), count, settings)
    if name == "log_target":
        return {"family": "gaussian", "log_target": True}, f"gaussian of its log, as {why}"
    return {"family": name}, f"{name}, as {why}"


def _family_of_numbers(y: Floats, count: int, settings: Mapping[str, Any]) -> tuple[str, str]:
    is_whole, lowest = bool((y == np.floor(y)).all()), y.min()
    if settings.get("theta") is not None:
        return "negative_binomial", "`theta` is given"
    if settings.get("power") is not None:
        return "tweedie", "`power` is given"
    if settings.get("exposure") is not None:
        why = "it has an exposure"
    elif isinstance(settings.get("cap"), int | float):
        why = "it has a cap"
    elif count == 2 and is_whole:
        return "binomial", "it has two values"
    elif settings.get("offset") is not None:
        return "gaussian", "its offset would mean something else on another scale"
    elif lowest < 0:
        return "gaussian", "it has negative numbers"
    elif (skewness := _skewness(y)) <= _SKEWED:
        return "gaussian", f"its skewness of {skewness:.1f} is not over {_SKEWED}"
    else:
        why = f"its skewness is {skewness:.1f}"
    if is_whole and lowest <= 1 and np.quantile(np.abs(y[y != 0]), 0.99) <= _SMALL_COUNT:
        return "negative_binomial", f"{why} and it holds small counts"
    if lowest <= 0:
        return "tweedie", f"{why} and it has zeros"
    return "gamma" if "log_target" in settings else "log_target", f"{why} and it is over 0"


def _skewness(y: Floats) -> float:
    """The skewness without a few values 20 times the rest, so that no slip sets the family."""
    top = np.sort(y)[-1 - min(10, max(len(y) // 100, 1)) :]
    gaps = np.flatnonzero((top[1:] > 20 * top[:-1]) & (top[:-1] > 0))
    usual = y[y <= top[gaps[0]]] if len(gaps) else y
    centred = (usual - usual.mean()) / usual.max()
    return float((centred**3).mean() / max((centred**2).mean() ** 1.5, 1e-300))
