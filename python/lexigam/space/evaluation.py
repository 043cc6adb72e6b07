"""Scoring a space on held-out rows: hit rates, mean reciprocal rank, log loss and F1."""

from collections.abc import Callable, Iterable, Mapping
from typing import cast

import numpy as np
import polars as pl

from lexigam import _checks
from lexigam._arrays import Floats, Indices
from lexigam._columns import Column
from lexigam.errors import InputError
from lexigam.space import symbols
from lexigam.space.ranking import AnswerSet
from lexigam.space.record import Record
from lexigam.space.rows import Data, batches, shown_name, single_strings
from lexigam.space.tasks import TASKS, Task

_BINS = 15
_LEAST_CHANCE = 1e-7
"""About the precision of float32. It bounds the loss of a label that the model does not know."""
_BLOCK_VALUES = 1 << 22


def evaluate(
    record: Record,
    candidates: Callable[[pl.Series | None], AnswerSet],
    data: Data,
    k: int | Iterable[int],
    known: Data | None,
    threshold: float | None,
    renamed: Mapping[str, Column],
) -> dict[str, float]:
    """The scores of `Space.evaluate`.

    `candidates` makes the set to rank from some documents or, given `None`, from the labels.
    """
    task = TASKS[record.task]
    places = [_checks.whole_number("k", it, 1) for it in (k if isinstance(k, Iterable) else [k])]
    if task.name == "word":
        raise InputError("a wordspace has no answers to rank; compare validation_loss in history")
    if known is not None and task.name not in ("page", "graph"):
        raise InputError("known is for a pagespace or a graphspace")
    if threshold is not None and task.name != "tag":
        raise InputError("threshold is for a tagspace")
    lowest = None if threshold is None else _checks.number("threshold", threshold, 0, 1)
    for role in renamed.keys() - task.columns:
        raise InputError(f"a {task.name}space has the columns {task.columns}, but not {role!r}")
    columns = {role: role for role in task.columns} | record.columns | dict(renamed)
    rows = _collect(data, task, columns)
    cases = _cases(task, rows, None if known is None else _collect(known, task, columns))
    if cases.is_empty():
        raise InputError("no row has both a query and an answer to evaluate")

    documents = None if task.ranks_labels else cases["answer"].unique(maintain_order=True)
    answers = cases["answer"]
    if documents is not None:
        positions = pl.DataFrame({"answer": documents}).with_row_index()
        answers = cases.join(positions, on="answer", maintain_order="left")["index"].cast(pl.String)
        documents = documents.alias(shown_name(columns, task.columns[1]))
    excluded = cases.get_column("excluded", default=pl.Series(dtype=pl.String))
    queries = cases["query"].alias(shown_name(columns, task.columns[task.is_grouped]))
    ranked = candidates(documents)
    ranks = ranked.ranker.ranks(queries, answers, excluded)
    # An answer that the model does not know is a miss, not a row to leave out.
    rank = np.where(ranks == 0, np.inf, ranks)
    hits = {f"hit@{place}": float(np.mean(rank <= place)) for place in places}
    scores = hits | {"mrr": float(np.mean(1 / rank))}
    if task.name == "tag":
        # A text with no label has no rank, but one against all must still say no to each label.
        judged = _label_sets(rows) if record.is_ova else cases
        scores |= _label_scores(ranked, judged["query"], judged["answer"], lowest, record.is_ova)
    return scores | {"queries": len(rank)}


def _collect(data: Data, task: Task, columns: Mapping[str, Column]) -> pl.DataFrame:
    """The complete rows, with symbols as strings."""
    frames = list(batches(data, columns))
    if not frames:
        raise InputError("there are no rows to evaluate")
    rows = pl.concat(frames, how="vertical_relaxed")
    if task.name in ("tag", "page"):
        rows = rows.with_columns(symbols.as_strings(rows[task.columns[1]]))
    if task.name == "page" and rows["item"].dtype == pl.List:
        rows = rows.explode("item", empty_as_null=True)
    keys = task.columns if task.name == "graph" else task.columns[: task.is_grouped]
    return rows.with_columns(single_strings(rows[role]) for role in keys).drop_nulls()


def _cases(task: Task, rows: pl.DataFrame, known: pl.DataFrame | None) -> pl.DataFrame:
    """The task's questions, as the columns `query`, `answer` and perhaps `excluded`."""
    if task.name == "graph":
        return _links(rows, known)
    first, second = task.columns
    if task.name == "tag":
        return _label_sets(rows).filter(pl.col("answer").list.len() > 0)
    if task.name == "pair":
        return rows.select(query=first, answer=second)
    if task.name == "page" and known is not None:
        earlier = known.group_by(first).agg(query=second)
        cases = rows.join(earlier, on=first, how="left", maintain_order="left")
        return cases.select("query", answer=second, excluded="query")

    members = pl.col(second)
    groups = rows.group_by(first, maintain_order=True).agg(members).filter(members.list.len() > 1)
    all_but_last, last = members.list.head(members.list.len() - 1), members.list.last()

    def joined(texts: pl.Expr) -> pl.Expr:
        if rows[second].dtype == pl.List:
            return texts.list.eval(pl.element().explode(empty_as_null=False))
        return texts.cast(pl.List(pl.String)).list.join("\n")

    if task.name == "page":
        return groups.select(query=all_but_last, answer=last, excluded=all_but_last)
    if task.name == "doc":
        return groups.select(query=joined(all_but_last), answer=last)
    rest = joined(members.list.slice(1)) if task.name == "article" else members.list.get(1)
    return groups.select(query=members.list.first(), answer=rest)


def _label_sets(rows: pl.DataFrame) -> pl.DataFrame:
    labels = pl.concat_list("labels").list.filter(pl.element() != "")
    return rows.select(query="text", answer=labels)


def _links(rows: pl.DataFrame, known: pl.DataFrame | None) -> pl.DataFrame:
    cases = rows.with_columns(query=pl.concat_list("head", "relation"), answer="tail")
    if known is None:
        return cases
    true_tails = pl.concat([known, rows]).group_by("head", "relation").agg(excluded="tail")
    return cases.join(true_tails, on=["head", "relation"], maintain_order="left")


def _label_scores(
    ranked: AnswerSet, texts: pl.Series, answers: pl.Series, threshold: float | None, is_ova: bool
) -> dict[str, float]:
    """A tagspace's log loss, calibration error and F1. `answers` has each text's true labels."""
    known = symbols.as_strings(ranked.ids).to_list()
    threshold = 0.5 if is_ova and threshold is None else threshold
    rows, labels = _pairs(answers, known)
    chances = np.zeros(len(rows))
    is_predicted = np.zeros(len(rows), dtype=bool)
    best, confidence = np.zeros(len(texts), dtype=np.int64), np.zeros(len(texts))
    predicted = np.zeros(max(len(known), labels.max() + 1))
    loss_if_all_wrong = 0.0
    step = max(1, _BLOCK_VALUES // len(known))
    for first in range(0, len(texts), step):
        found = ranked.scores(texts.slice(first, step), probabilities=True)
        block = cast(pl.Series, found).to_numpy()
        span = slice(first, first + step)
        best[span], confidence[span] = block.argmax(axis=1), block.max(axis=1)
        chosen = (
            np.arange(len(known)) == best[span, None] if threshold is None else block >= threshold
        )
        predicted[: len(known)] += chosen.sum(axis=0)
        pairs = np.arange(*np.searchsorted(rows, [first, first + step]))
        pairs = pairs[labels[pairs] < len(known)]
        cells = rows[pairs] - first, labels[pairs]
        chances[pairs], is_predicted[pairs] = block[cells], chosen[cells]
        if is_ova:
            loss_if_all_wrong += _loss(1 - block).sum(dtype=np.float64)

    if is_ova:
        total = loss_if_all_wrong + np.sum(_loss(chances) - _loss(1 - chances))
        log_loss = float(total / (len(texts) * len(predicted)))
    else:
        log_loss = float(np.mean(np.bincount(rows, _loss(chances)) / np.bincount(rows)))
    is_right = np.bincount(rows, labels == best[rows], len(texts))
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(np.int64)
    twice_right = 2 * np.bincount(labels, is_predicted, len(predicted))
    mentions = predicted + np.bincount(labels, minlength=len(predicted))
    return {
        "log_loss": log_loss,
        "calibration_error": float(np.abs(np.bincount(bins, is_right - confidence)).sum())
        / len(texts),
        "micro_f1": float(twice_right.sum() / mentions.sum()),
        "macro_f1": float(np.mean(twice_right[mentions > 0] / mentions[mentions > 0])),
    }


def _pairs(answers: pl.Series, known: list[str]) -> tuple[Indices, Indices]:
    """The row and the code of each distinct answer. Unknown labels get codes after the known."""
    pairs = answers.to_frame("label").with_row_index("row")
    pairs = pairs.explode("label", empty_as_null=False).unique(maintain_order=True)
    names = pl.concat([pl.Series(known), pairs["label"]]).unique(maintain_order=True)
    codes = pairs["label"].cast(pl.Enum(names)).to_physical()
    return pairs["row"].to_numpy().astype(np.int64), codes.to_numpy().astype(np.int64)


def _loss(chances: Floats) -> Floats:
    return -np.log(np.maximum(chances, _LEAST_CHANCE))
