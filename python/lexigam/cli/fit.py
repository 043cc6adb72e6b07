"""`lexigam fit`."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

import polars as pl
import typer

import lexigam as lx
from lexigam.cli import options
from lexigam.cli.outputs import check_output, is_model, is_report
from lexigam.errors import InputError
from lexigam.tables import TableFile, TableOptions, open_table


def _column(help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="COL", help=help)
    return option


def _columns(help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar="COLS", help=f"{help} Commas separate several."
    )
    return option


def fit(
    data: options.Data,
    target: Annotated[str, _column("The column to predict.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Where to save the model.")],
    ignore: Annotated[
        list[str] | None, _columns("Columns to leave out, such as those known only afterwards.")
    ] = None,
    text: Annotated[
        list[str] | None, _column("A text column. Repeat the option for several.")
    ] = None,
    log_target: Annotated[
        bool, typer.Option("--log-target", help="Fit to the log of an amount; predict amounts.")
    ] = False,
    family: Annotated[
        str | None,
        typer.Option(
            metavar="F",
            help="gaussian, binomial, multinomial, ordinal, poisson, gamma, tweedie or "
            "negative_binomial. [default: what suits the target]",
        ),
    ] = None,
    power: Annotated[
        float | None, typer.Option(help="Tweedie's variance power. [default: 1.5]")
    ] = None,
    vectors: Annotated[
        str | None,
        typer.Option(
            metavar="SRC",
            help="A vector file, a model folder, a hub name, or train. [default: all-MiniLM-L6-v2]",
        ),
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A transformer's name or folder, whose layers join in."),
    ] = None,
    layers: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="Of the encoder: all, or such as 11,12. [default: -2]"),
    ] = None,
    precision: Annotated[
        Literal["float32", "bfloat16", "int8"] | None,
        typer.Option(help="Of the encoder. [default: float32]"),
    ] = None,
    covariates: Annotated[
        list[str] | None, _columns("Other columns: numbers as smooths, the rest as factors.")
    ] = None,
    categorical: Annotated[
        list[str] | None, _columns("Covariates that are categories, although numbers.")
    ] = None,
    interactions: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A:B",
            help="Pairs of columns that have an effect together, or none. Commas separate several. "
            "[default: auto]",
        ),
    ] = None,
    exposure: Annotated[str | None, _column("What the mean is proportional to.")] = None,
    offset: Annotated[str | None, _column("A known part of the linear predictor.")] = None,
    weights: Annotated[str | None, _column("Row weights.")] = None,
    words: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help="The candidate words, separated by commas."),
    ] = None,
    exclude_words: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Words to ignore, separated by commas.")
    ] = None,
    min_texts: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The fewest distinct texts that hold a word with a curve or a listed effect.",
        ),
    ] = None,
    max_selected: Annotated[
        str, typer.Option(metavar="N", help="The most word curves; 0 or none for no limit.")
    ] = "40",
    no_lexicon: Annotated[bool, typer.Option("--no-lexicon", help="Fit curves alone.")] = False,
    cap: Annotated[
        str,
        typer.Option(
            metavar="AMOUNT",
            help="Model amounts capped at this. auto caps the largest and loads the excess back; "
            "none caps nothing.",
        ),
    ] = "auto",
    monotone: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL=WAY",
            help="A covariate whose curve is increasing, or decreasing. Commas separate several.",
        ),
    ] = None,
    folds: Annotated[int, typer.Option(help="Cross-validation folds.")] = 5,
    group: Annotated[str | None, _column("Keep its equal values in one fold.")] = None,
    time: Annotated[
        str | None, _column("Folds predict later rows from earlier: numbers or dates.")
    ] = None,
    validation: Annotated[
        str | None, typer.Option(metavar="DATA", help="Held-out rows to score the model on.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="HTML", help="Write a report.")] = None,
    seed: Annotated[int, typer.Option(help="Of the folds.")] = 0,
    overwrite: options.Overwrite = False,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    sheet: options.Sheet = None,
) -> None:
    """Fit a model of one column of a table on the others, and print what it found.

    It finds each column's role and the family, and says why. With --text or --covariates, only the
    named columns are used.

    \b
    Examples:
      lexigam fit claims.csv --target loss --out m.lexigam
      lexigam fit claims.csv --text description --target loss --log-target --out m.lexigam
      lexigam fit claims.csv --text description --target loss --family gamma \\
          --covariates region,age --validation later.csv --out m.lexigam --report m.html
    """
    from lexigam.batch.folder import find_inputs
    from lexigam.cli.fit_rows import RawFiles, scored_rows
    from lexigam.cli.summary import describe, describe_roles, describe_scores
    from lexigam.estimators.any_table import fit_choice
    from lexigam.roles.choice import choose

    files, held_out_files = find_inputs(data), find_inputs(validation) if validation else []
    inputs = [it.path for it in files + held_out_files] + ([Path(vectors)] if vectors else [])
    check_output(out, inputs, overwrite, is_model)
    if report:
        check_output(report, inputs, overwrite, is_report)
        if report.resolve() == out.resolve():
            raise InputError("--out and --report name the same file")
    if encoder is None and (layers or precision):
        raise InputError("--layers and --precision are those of a transformer: add --encoder")
    reading = TableOptions(encoding, separator, decimal, date_order, sheet)
    most_curves, ceiling, ways = _most_curves(max_selected), _cap(cap), _ways(monotone)
    singles = {
        "exposure": exposure,
        "offset": offset,
        "weights": weights,
        "group": group,
        "time": time,
    }
    lists = {"text": text or [], "covariates": options.split(covariates)}
    lists["categorical"], ignored = options.split(categorical), options.split(ignore)
    needed = [target, *chain(*lists.values()), *ways, *filter(None, singles.values())]
    table = RawFiles(files, needed, reading)
    given: dict[str, Any] = {
        **{name: list(map(table.column, it)) or None for name, it in lists.items()},
        **{name: it and table.column(it) for name, it in singles.items()},
        "vectors": vectors,
        "family": family,
        "power": power,
        "log_target": log_target or None,
        "words": options.split(words) or None,
        "exclude_words": options.split(exclude_words) or None,
        "min_texts": min_texts,
        "lexicon": False if no_lexicon else None,
        "layers": layers and options.layers(layers),
        "monotone": {table.column(name): way for name, way in ways.items()} or None,
    }
    settings = {name: it for name, it in given.items() if it is not None}
    settings |= {"max_selected": most_curves, "cap": ceiling, "cv": folds, "random_state": seed}
    settings["interactions"] = _pairs(options.split(interactions), table.column)
    with table.naming_rows():
        choice = choose(table, table.column(target), list(map(table.column, ignored)), settings)
        # A validation table that lacks a column fails before the fit, not after it.
        roles = {name: role for name, role, _ in choice.roles}
        scored = [it for it in choice.rows.columns if roles[it] not in ("weights", "group", "time")]
        for file in held_out_files:
            open_table(file, scored, reading)
        if encoder is not None:
            choice.settings["encoder"] = lx.Encoder(encoder, precision or "float32")
        print(*describe_roles(choice.roles), sep="\n", file=sys.stderr)
        print(f"Fitting {len(choice.rows):,} rows of {TableFile(data)}", file=sys.stderr)
        model = fit_choice(replace(choice, rows=_tidied(choice.rows, roles)))
    model.save(out)
    print(describe(model.fitted_), flush=True)
    print(f"Saved {out}", file=sys.stderr)

    scoring = scored_rows(held_out_files, reading, model, choice.target)
    with scoring if held_out_files else nullcontext() as held_out:
        if held_out is not None:
            scores = model.evaluate(held_out, choice.target)
            print("\n".join(describe_scores(model.fitted_, scores)))
        if report:
            model.report(report, held_out, choice.target)
            print(f"Wrote {report}", file=sys.stderr)


def _tidied(rows: pl.DataFrame, roles: dict[str, str]) -> pl.DataFrame:
    """Correct misspellings in the factors and groups, as a file's are often typed by hand."""
    from lexigam.roles.misspellings import stripped, without_misspellings

    tidy = {"factor": without_misspellings, "group": stripped}
    return rows.with_columns(tidy[roles[it.name]](it) for it in rows if roles[it.name] in tidy)


def _most_curves(given: str) -> int | None:
    if given.lower() == "none":
        return None
    if not given.isdecimal():
        raise typer.BadParameter(
            f"{given!r} is no whole number, or none.", param_hint="--max-selected"
        )
    return int(given) or None


def _cap(given: str) -> float | Literal["auto"] | None:
    if given.lower() in ("auto", "none"):
        return "auto" if given.lower() == "auto" else None
    try:
        return float(given)
    except ValueError:
        message = f"{given!r} is no number, auto or none."
        raise typer.BadParameter(message, param_hint="--cap") from None


def _pairs(given: list[str], column: Callable[[str], str]) -> Any:
    if given in ([], ["auto"], ["none"]):
        return None if given == ["none"] else "auto"
    # Of names that hold a colon themselves, only the second may.
    pairs = [it.partition(":")[::2] for it in given]
    if not all(map(all, pairs)):
        message = "write it as latitude:longitude, auto or none."
        raise typer.BadParameter(message, param_hint="--interactions")
    return [(column(first), column(second)) for first, second in pairs]


def _ways(given: list[str] | None) -> dict[str, Any]:
    pairs = [it.rpartition("=") for it in options.split(given)]
    if not all(name and way in ("increasing", "decreasing") for name, _, way in pairs):
        message = "write it as age=increasing or age=decreasing."
        raise typer.BadParameter(message, param_hint="--monotone")
    return {name: way for name, _, way in pairs}
