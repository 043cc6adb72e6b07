"""One run of training: read the rows, then go through the epochs."""

import json
import math
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

from lexigam import _checks, _native
from lexigam._columns import Column
from lexigam._files import check_destination
from lexigam._fork import require_polars_threads
from lexigam._progress import progress_bar
from lexigam.errors import InputError
from lexigam.space import settings as rules
from lexigam.space import symbols
from lexigam.space.model import Space
from lexigam.space.options import refuse_unknown
from lexigam.space.record import NATIVE_OPTIONS, Record
from lexigam.space.rows import Data, Feeder, recorded_name
from lexigam.space.tasks import Task
from lexigam.text import Tokenizer, as_tokenizer
from lexigam.vectors.word_vectors import WordVectors

# These change how a model is made but not the model, so they stay out of its file.
_UNRECORDED = ("threads", "max_memory")


def train(
    task: Task, data: Data, columns: Mapping[str, Column], options: Mapping[str, Any]
) -> Space:
    require_polars_threads()
    init, checkpoint = options.get("init"), options.get("checkpoint")
    refuse_unknown(options)
    given = rules.checked(options)
    settings = rules.with_defaults(task, _inherited(task, init, given) | given)
    has_validation = options.get("validation") is not None
    if settings["patience"] and not has_validation:
        raise InputError("patience needs validation: a frame, or a share of the rows such as 0.1")
    if checkpoint is not None:
        check_destination(_checkpoint_path(checkpoint, 1))

    reader, label_type = _read(task, data, columns, settings, options)
    earlier = init._record if isinstance(init, Space) and init.task == task.name else None
    if "loss" not in given and (reader.has_label_sets or (earlier and earlier.is_ova)):
        given["loss"] = "ova"
        settings = rules.with_defaults(task, _inherited(task, init, given) | given)
    dataset = reader.finish(keeps_unlabelled=settings["loss"] == "ova")
    skipped = _check_usable(dataset, task, settings, held_out=False)
    if has_validation:
        _check_usable(dataset, task, settings, held_out=True)
    settings = rules.fitted_to(dataset, task, settings)
    record = Record(
        task.name,
        task.input,
        {name: value for name, value in settings.items() if name not in _UNRECORDED},
        {role: recorded_name(role, columns[role]) for role in task.columns},
        label_type,
        skipped=skipped,
    )
    native = settings | {"input": task.input, "char_ngrams": settings["char_ngrams"] or None}
    kept: dict[str, Any] = {}
    if settings["calibrate"] and not has_validation and earlier and _scores_alike(earlier, record):
        # The earlier model may have learnt these very rows, so none of them can be held out.
        native["calibrate"] = False
        kept = {"temperature": earlier.temperature, "offset": earlier.offset}
    trainer = _native.Trainer(dataset, json.dumps(native))

    def model(space: _native.Space, history: list[dict[str, Any]]) -> Space:
        final = replace(record, history=history, **kept or json.loads(space.calibration()))
        return Space(space.with_settings(final.native_settings()), final, dataset.counts())

    def save_checkpoint(history: list[dict[str, Any]]) -> None:
        if checkpoint is not None:
            model(trainer.space(), history).save(_checkpoint_path(checkpoint, len(history)))

    return model(*_run(trainer, settings, has_validation, save_checkpoint, options.get("progress")))


def _run(
    trainer: _native.Trainer,
    settings: dict[str, Any],
    has_validation: bool,
    after_epoch: Callable[[list[dict[str, Any]]], None],
    show: bool | None,
) -> tuple[_native.Space, list[dict[str, Any]]]:
    history: list[dict[str, Any]] = []
    best, best_loss, best_epoch = None, math.inf, 0
    deadline = time.monotonic() + (
        math.inf if settings["max_time"] is None else settings["max_time"]
    )
    total = settings["epochs"] * trainer.batches_per_epoch
    with progress_bar("Training", " batches", total, show=show) as advance:
        for epoch in range(1, settings["epochs"] + 1):
            loss: float | None = trainer.train_epoch(deadline - time.monotonic(), advance)
            held_out_loss = trainer.validation_loss() if has_validation else None
            # An epoch in which thinning left no pair has no loss.
            loss, held_out_loss = (None if it != it else it for it in (loss, held_out_loss))
            history.append({"epoch": epoch, "loss": loss, "validation_loss": held_out_loss})
            after_epoch(history)
            if settings["patience"] and held_out_loss is not None:
                if held_out_loss < best_loss:
                    best, best_loss, best_epoch = trainer.space(), held_out_loss, epoch
                elif epoch - best_epoch >= settings["patience"]:
                    break
            if time.monotonic() >= deadline:
                break
    return best or trainer.space(), history


def _inherited(task: Task, init: object, given: dict[str, Any]) -> dict[str, Any]:
    """The defaults that come from the model or the vectors to go on from."""
    if init is None:
        return {}
    if isinstance(init, WordVectors):
        return {"dim": init.dim}
    if not isinstance(init, Space):
        raise InputError(f"init must be a Space or WordVectors, not {type(init).__name__}")
    earlier = init.options
    if earlier["buckets"] and given.get("buckets", earlier["buckets"]) != earlier["buckets"]:
        raise InputError(f"buckets must be {earlier['buckets']}, as it is in init")
    names = [*NATIVE_OPTIONS, "sublinear"] if init.task == task.name else ["ngrams"]
    inherited = {name: earlier.get(name, False) for name in names}
    similarity, is_ova = given.get("similarity", earlier["similarity"]), given.get("loss") == "ova"
    if (similarity, is_ova) != (earlier["similarity"], init._record.is_ova):
        inherited.pop("scale", None)
    if task.input == "text" and (init.task == task.name or earlier.get("char_ngrams")):
        inherited["char_ngrams"] = earlier.get("char_ngrams", False)
    return inherited | {"dim": init.dim, "buckets": earlier["buckets"] or None}


def _scores_alike(earlier: Record, record: Record) -> bool:
    """Whether two models have scores on one scale, so that a calibration can carry over."""
    names = ("loss", "similarity", "scale")
    return all(earlier.options.get(it) == record.options[it] for it in names)


def _read(
    task: Task,
    data: Data,
    columns: Mapping[str, Column],
    settings: dict[str, Any],
    options: Mapping[str, Any],
) -> tuple[_native.RowReader, str | list[str]]:
    init, validation, share = options.get("init"), options.get("validation"), 0.0
    if isinstance(validation, Real):
        share, validation = _checks.number("validation", validation, 0.001, 0.999), None
    weights = {
        it: options[it] for it in ("weight", "feature_weights") if options.get(it) is not None
    }
    if task.name == "graph" and "feature_weights" in weights:
        raise InputError("a triple has no features to weigh; use weight")
    tokenizer: Tokenizer = as_tokenizer(
        options.get("tokenizer") or getattr(init, "tokenizer", None)
    )
    reader = _native.RowReader(
        json.dumps(settings | {"task": task.name, "held_out_share": share}),
        tokenizer._json(),
        init._space if isinstance(init, Space) else getattr(init, "_table", None),
    )
    feeder = Feeder(reader, task, {**columns, **weights})
    with progress_bar("Reading", " rows", show=options.get("progress")) as advance:
        feeder.feed(data, advance, held_out=False)
        if validation is not None:
            feeder.feed(validation, advance, held_out=True)
    if isinstance(init, Space) and len(init.labels):
        feeder.label_types.add(init.labels.dtype)
    return reader, symbols.type_to_json(symbols.common_type(feeder.label_types))


def _check_usable(
    dataset: _native.Dataset, task: Task, settings: dict[str, Any], *, held_out: bool
) -> dict[str, int]:
    """Raise if no row gives a training pair. Returns the number of skipped rows, by reason."""
    used, counts = dataset.row_counts(held_out)
    skipped = task.reasons(json.loads(counts))
    if used and task.ranks_labels and not dataset.label_count:
        used, skipped = 0, skipped | {task.no_answer: used}
    if not used:
        hints = [
            f"{it} is {settings[it]}" for it in ("min_count", "min_count_label") if settings[it] > 1
        ]
        cause = "; ".join([describe(skipped), *hints]) if skipped else "there are no rows"
        raise InputError(f"no {'validation' if held_out else 'training'} row gives a pair: {cause}")
    return skipped


def describe(skipped: dict[str, int]) -> str:
    return "; ".join(f"{reason}: {count:,}" for reason, count in skipped.items())


def _checkpoint_path(pattern: Any, epoch: int) -> str:
    if not isinstance(pattern, str | os.PathLike):
        raise InputError(f"checkpoint must be a path, not {pattern!r}")
    return os.fsdecode(pattern).replace("{epoch}", str(epoch))
