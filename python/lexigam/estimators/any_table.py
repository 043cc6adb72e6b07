"""One call from a table to a fitted model."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lexigam._progress import is_shown
from lexigam.estimators.text_gam import TextGAM
from lexigam.gam.model.fitted import HeldOut
from lexigam.roles.choice import Choice, choose
from lexigam.roles.frame import RawFrame


def fit(
    data: Any, target: Any, *, ignore: str | Sequence[str] | None = None, **settings: Any
) -> TextGAM:
    """Fit a `TextGAM` to a table, finding each column's role and the family.

    The model's `roles_` tell what was chosen and why, and its repr is the explicit call. On a
    terminal or in a notebook the roles are also printed. A warning counts the rows that are left
    out for want of an outcome, and another names any column that may leak the outcome.

    >>> claims = pl.read_csv("examples/claims.csv")
    >>> model = lx.fit(claims.select("claim_id", "description", "occurred", "loss"), "loss")
    >>> model.roles_.select("column", "role").rows()
    [('claim_id', 'left out'), ('description', 'text'), ('occurred', 'date'), ('loss', 'target')]

    Args:
        data: A Polars frame, lazy or not, a pandas frame, or a dict of columns.
        target: The outcome's column, or its values.
        ignore: Columns to leave out, such as those that are known only afterwards.
        settings: Any arguments of `TextGAM`. Each overrides a guess. With `text` or `covariates`,
            only the named columns are used.
    """
    # A misspelt argument fails before any work.
    progress = TextGAM(**settings).progress
    table = RawFrame(data, target)
    choice = choose(table, table.target, ignore, settings)
    if is_shown(progress):
        print(
            *(f"{name}: {role} ({why})" for name, role, why in choice.roles),
            sep="\n",
            file=sys.stderr,
        )
    return fit_choice(choice)


def fit_choice(choice: Choice) -> TextGAM:
    """Fit the model that `choose` settled on. `lexigam.fit` and the `fit` command both end here."""
    with choice.naming_rows():
        model = TextGAM(**choice.settings).fit(choice.rows, choice.target)
    model._found_roles = choice.roles
    # The held-out predictions must line up with the user's table, which may have more rows.
    assert model._fit.held_out is not None
    eta, rows, _ = model._fit.held_out
    held_out = HeldOut(eta, choice.kept.to_numpy()[rows].astype(int), choice.row_count)
    model._fit = replace(model._fit, held_out=held_out)
    return model
