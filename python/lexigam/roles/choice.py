"""The one function by which `lexigam.fit` and the `fit` command choose a model for a table."""

from collections.abc import Iterator, Mapping, Sized
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl

from lexigam import _checks
from lexigam._columns import TEXT_TYPES
from lexigam._row_names import among, rows_named
from lexigam.cells.notation import Notation, kind_written
from lexigam.errors import InputError
from lexigam.gam.data.frames import is_numeric
from lexigam.roles.columns import LEFT_OUT, Finding, notation_of, role_by_type, role_of
from lexigam.roles.leaks import warn_of_leaks
from lexigam.roles.misspellings import without_misspellings
from lexigam.roles.named import SINGLE_COLUMNS, given_notations, single_columns
from lexigam.roles.target import family_for, usable_outcomes

_LISTS = ("text", "covariates", "categorical")
_COVARIATE_ROLES = ("number", "date", "factor")


class RawTable(Protocol):
    """A table whose cells are not yet read as numbers or dates: a frame, or some files."""

    @property
    def names(self) -> list[str]: ...

    def has_order(self, name: str) -> bool:
        """Whether a column is of three or more classes that say they are ordered."""

    def cells(self, names: list[str]) -> pl.DataFrame:
        """These columns as they come. One that is absent is an error."""

    def read(
        self, cells: pl.DataFrame, known: dict[str, Notation]
    ) -> tuple[pl.DataFrame, dict[str, Notation]]:
        """Read the `known` columns, and return the table with the notations that they showed."""


@dataclass(frozen=True, eq=False)
class Choice:
    """A model's arguments, and the rows to fit it to.

    Attributes:
        roles: Each column of the table, with its role and the reason.
        kept: Which of the table's `row_count` rows each of `rows` is.
    """

    settings: dict[str, Any]
    roles: list[list[str]]
    rows: pl.DataFrame
    target: str
    kept: pl.Series
    row_count: int

    def naming_rows(self) -> AbstractContextManager[None]:
        return rows_named(among(self.kept.__getitem__))


def choose(table: RawTable, target: str, ignore: Any, settings: Mapping[str, Any]) -> Choice:
    """Choose each column's role and the family, and leave out the rows without an outcome.

    `settings` are the arguments of `TextGAM` that the user gave. Each overrides a guess.
    """
    is_ordered = settings.get("family") is None and table.has_order(target)
    settings = {"interactions": "auto", **settings} | ({"family": "ordinal"} if is_ordered else {})
    ignored, named = _checks.name_list("ignore", ignore), _named(target, settings)
    open_names = _open_names(table.names, named, ignored, settings)
    cells, given = table.cells([*named, *open_names]), given_notations(settings)

    known = {name: Notation.parse(it) for name, it in given.items() if name in cells}
    y, notation = usable_outcomes(cells[target], settings, known.get(target))
    known = dict(_found_notations(cells, named)) | known | ({target: notation} if notation else {})
    try:
        rows, notations = table.read(cells.with_columns(y), known)
    except InputError as error:
        raise InputError(f"{error}{' (`ignore` leaves a column out)' * bool(open_names)}") from None
    kept = rows[target].is_not_null().arg_true()
    rows = rows[kept] if len(kept) < len(rows) else rows

    family, why = family_for(y := without_misspellings(rows[target]), settings)
    found = {it: _finding(rows[it], named.get(it), known.get(it)) for it in rows.columns}
    found[target] = Finding(
        "target", "ordinal, as its classes have an order" if is_ordered else why
    )
    chosen = {**settings, **family} | _inputs(rows, found, settings)
    if not any(chosen.get(it) for it in _LISTS):
        reasons = "".join(f"; {it!r} is left out, as {found[it].reason}" for it in open_names[:5])
        raise InputError(f"no column is left to predict {target!r} from{reasons}")
    warn_of_leaks([it for it in rows if found[it.name].role in _COVARIATE_ROLES], y)

    rows = rows[:, [name for name, it in found.items() if it.role != LEFT_OUT]]
    if y.dtype == pl.Boolean:
        notations.pop(target, None)
    chosen["notations"] = {
        it: str(notations[it]) for it in rows.columns if it in notations
    } | given or None
    if "cv" in settings and len(kept) < len(cells):
        chosen["cv"] = _kept_folds(settings["cv"], kept, len(cells))
    unread = {True: "it is ignored", False: "it is not among the named columns"}
    roles = [[name, *found.get(name, (LEFT_OUT, unread[name in ignored]))] for name in table.names]
    rows = rows.with_columns(_as_family_takes(y, chosen["family"]))
    return Choice(chosen, roles, rows, target, kept, len(cells))


def _is_open(settings: Mapping[str, Any]) -> bool:
    return settings.get("text") is None and settings.get("covariates") is None


def _open_names(
    names: list[str], named: dict[str, str], ignored: list[str], settings: Mapping[str, Any]
) -> list[str]:
    """The columns whose roles are to be found."""
    for name in ignored:
        if name not in names or name in named:
            problem = f"is also named as {named[name]}" if name in named else "is no column"
            raise InputError(f"`ignore` has {name!r}, which {problem}")
    found = [it for it in names if _is_open(settings) and it not in named and it not in ignored]
    if patterns := [it for it in found if it.startswith("^") and it.endswith("$")]:
        raise InputError(f"Polars takes the name {patterns[0]!r} for a pattern; rename the column")
    return found


def _inputs(
    rows: pl.DataFrame, found: dict[str, Finding], settings: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments that give the columns these roles."""
    texts = [name for name, it in found.items() if it.role == "text"]
    inputs: dict[str, Any] = {"text": texts[0] if len(texts) == 1 else texts}
    if _is_open(settings):
        others = [name for name, it in found.items() if it.role in _COVARIATE_ROLES]
        # Leaving out the column that orders the folds would lose its trend.
        others += [
            name for name, it in found.items() if it.role == "time" and is_numeric(rows[name])
        ]
        codes = [it for it in others if found[it].role == "factor" and is_numeric(rows[it])]
        codes = _checks.name_list("categorical", settings.get("categorical")) + codes
        inputs |= {"covariates": others or None, "categorical": list(dict.fromkeys(codes)) or None}
    return inputs


def _named(target: str, settings: Mapping[str, Any]) -> dict[str, str]:
    """Map each column that the user named to the argument that names it."""
    named = {
        column: argument
        for argument in _LISTS
        for column in _checks.name_list(argument, settings.get(argument))
    }
    if target in named:
        raise InputError(f"the target {target!r} is also among the inputs")
    singles = {name: it for name, it in single_columns(settings).items() if name not in named}
    return named | singles | {target: "target"}


def _found_notations(cells: pl.DataFrame, named: dict[str, str]) -> Iterator[tuple[str, Notation]]:
    for column in cells:
        argument = named.get(column.name)
        if argument in ("target", "categorical", "group"):
            continue
        notation = notation_of(column)
        if argument in SINGLE_COLUMNS and column.dtype in TEXT_TYPES:
            notation = notation or Notation(kind=kind_written(column.cast(pl.String)))
        if notation and (argument != "text" or notation.kind == "list"):
            # A faulty cell in a column that the user asked for is theirs to see.
            notation.is_lenient &= argument is None
            yield column.name, notation


def _finding(column: pl.Series, argument: str | None, notation: Notation | None) -> Finding:
    if argument == "covariates":
        return role_by_type(column)
    if argument is not None:
        return Finding("factor" if argument == "categorical" else argument, "it is named so")
    return role_of(column, is_text=notation is not None and notation.kind == "list")


def _as_family_takes(y: pl.Series, family: Any) -> pl.Series:
    if family in ("binomial", "ordinal") and y.dtype.is_float() and (y == y.floor()).all():
        # Reading strings, or one missing value in pandas, has made floats of the classes.
        return y.cast(pl.Int64, strict=False)
    return y.cast(pl.Float64) if y.dtype == pl.Boolean and family == "gaussian" else y


def _kept_folds(cv: Any, kept: pl.Series, rows: int) -> Any:
    if not isinstance(cv, Sized) or isinstance(cv, str):
        return cv
    if len(cv) != rows or not np.isscalar(next(iter(cv))):  # type: ignore[call-overload]
        raise InputError(
            "cv refers to rows by their positions, but some rows have no outcome; drop those "
            "first, or give a fold for each row"
        )
    return np.asarray(cv)[kept.to_numpy()]
