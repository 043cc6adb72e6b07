"""Hit rates and mean reciprocal rank. Each task turns its rows into queries with answers."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import polars as pl

from lexigam import _checks
from lexigam._columns import Column
from lexigam.errors import InputError
from lexigam.space import symbols
from lexigam.space.label_scores import label_scores
from lexigam.space.ranking import Candidates
from lexigam.space.record import Record
from lexigam.space.rows import Data, batches, shown_name, single_strings
from lexigam.space.tasks import TASKS, Task


def evaluate(
    record: Record,
    candidates: Callable[[pl.Series | None], Candidates],
    data: Data,
    k: int | Iterable[int],
    known: Data | None,
    threshold: float | None,
    renamed: Mapping[str, Column],
) -> dict[str, float]:
    """`candidates` ranks some documents, or for `None` the labels."""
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
        scores |= label_scores(ranked, judged["query"], judged["answer"], lowest, record.is_ova)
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
    """The columns `query`, `answer` and perhaps `excluded`."""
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
