"""The columns that the arguments of a `TextGAM` name."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from lexigam import _checks
from lexigam.errors import InputError
from lexigam.gam.data.frames import column_names, is_frame
from lexigam.gam.terms.layout import BARE_TEXT
from lexigam.protocol import Input

SINGLE_COLUMNS = ("exposure", "offset", "weights", "group", "time")
"""The arguments that each name one column, which then has the role of that name."""
ROLES = pl.Schema(dict.fromkeys(("column", "role", "reason"), pl.String))


def text_names(text: Any) -> list[str]:
    return [BARE_TEXT] if text is None else _checks.name_list("text", text)


def check_columns(settings: Mapping[str, Any], X: Any, y: Any) -> None:
    """Refuse names that contradict each other, and a table of which nothing is named."""
    others = [it for name in ("covariates", "categorical") for it in _names(settings, name)]
    inputs = text_names(settings["text"]) + others
    if not inputs:
        raise InputError("name at least one column, in `text` or in `covariates`")
    if isinstance(y, str) and y in inputs:
        raise InputError(f"the target {y!r} is also among the inputs")
    named = [*inputs, *single_columns(settings), y if isinstance(y, str) else None]
    if settings["text"] is None and is_frame(X):
        present = column_names(X)
        named.append(getattr(y, "name", None))
        if BARE_TEXT not in present or (not others and any(it not in named for it in present)):
            raise InputError(
                "TextGAM reads only the columns that it is told of: name the text column with "
                'text="...", and others with covariates=[...]; or let lx.fit(frame, target) find '
                "the role of each"
            )
    if strangers := [name for name in given_notations(settings) if name not in named]:
        raise InputError(f"notations: the model reads no column {strangers[0]!r}")


def single_columns(settings: Mapping[str, Any]) -> dict[str, str]:
    """The role of each column that one of `SINGLE_COLUMNS` names."""
    for name in SINGLE_COLUMNS:
        if not isinstance(column := settings.get(name), str | None):
            raise InputError(f"{name} must be a column's name, not {type(column).__name__}")
    return {settings[it]: it for it in SINGLE_COLUMNS if settings.get(it) is not None}


def given_notations(settings: Mapping[str, Any]) -> dict[str, str]:
    if not isinstance(notations := settings.get("notations"), Mapping | None):
        raise InputError('notations must be a dict, such as {"day": "dmy"}')
    return dict(notations or {})


def named_roles(
    settings: Mapping[str, Any], inputs: list[Input], target: str | None
) -> list[list[str]]:
    """The rows of `roles_` for a model that was told its columns."""
    roles = {it.name: "factor" if it.role == "category" else it.role for it in inputs}
    roles = single_columns(settings) | roles | ({target: "target"} if target else {})
    return [[column, role, "named"] for column, role in roles.items()]


def _names(settings: Mapping[str, Any], name: str) -> list[str]:
    return _checks.name_list(name, settings[name])
