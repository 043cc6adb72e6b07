"""Running a job's tasks on Dask, which schedules them and redoes those of a lost worker."""

import os
import secrets
import socket
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from lexigam import __version__
from lexigam.batch.models import Snapshot
from lexigam.batch.operations import Operation
from lexigam.batch.tasks import Outcome, Outcomes, Runner, Task, Writing, attempt
from lexigam.batch.work import Advance, Settings, Work
from lexigam.errors import (
    FileError,
    InputError,
    LexigamError,
    LexigamWarning,
    MissingExtraError,
    first_line,
)
from lexigam.tables.file import without_credentials

_MAX_LOADED = 4
# These three belong to a worker process.
_loaded: dict[str, Work] = {}
_loading = threading.Lock()
_warnings: list[str] = []


def _this_process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


@dataclass(frozen=True)
class _Recipe:
    """All that a worker needs to make the job's `Work`."""

    operation: type[Operation]
    arguments: dict[str, Any]
    snapshot: Snapshot
    settings: Settings
    key: str = field(default_factory=lambda: secrets.token_hex(8))
    release: str = __version__
    client_process: tuple[str, int] = field(default_factory=_this_process)


@contextmanager
def on_cluster(client: Any, work: Work, snapshot: Snapshot) -> Iterator[Runner]:
    """`client` is a Dask client, or a scheduler's address."""
    try:
        distributed = import_module("distributed")
    except ImportError as error:
        raise MissingExtraError(
            f'a cluster needs Dask ({error}). In lexigam\'s folder, run: pip install ".[dask]"'
        ) from error
    recipe = _Recipe(type(work.operation), work.operation.settings, snapshot, work.settings)
    with ExitStack() as stack:
        if isinstance(client, str):
            try:
                client = stack.enter_context(distributed.Client(client, set_as_default=False))
            except (OSError, ValueError) as error:
                cause = without_credentials(f"{client}: {first_line(error)}")
                raise FileError(f"cannot reach the scheduler at {cause}") from None
        elif not isinstance(client, distributed.Client):
            raise InputError(f"client must be a Dask Client or an address, not {client!r:.60}")
        if not client.nthreads():
            # An adaptive cluster starts them only when it has tasks.
            message = "the cluster has no worker yet; the job waits for one"
            warnings.warn(message, LexigamWarning, stacklevel=2)
        yield partial(_run, distributed, client, recipe)
        with suppress(OSError):
            client.run(_unload, recipe.key, on_error="ignore")


def _run(
    distributed: Any, client: Any, recipe: _Recipe, tasks: Sequence[Task], advance: Advance
) -> Outcomes:
    # Dask would look for keys and futures inside a tuple, but not inside a partial.
    calls = [partial(_on_worker, recipe, task) for task in tasks]
    stem = f"lexigam-{secrets.token_hex(8)}"
    futures = client.map(_call, calls, key=[(stem, index) for index in range(len(calls))])
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            index = future.key[1]
            try:
                outcome, notes = future.result()
            except distributed.KilledWorker:
                cause = "ended every worker that tried it; they may need more memory"
                outcome, notes = LexigamError(f"{_describe(tasks[index])} {cause}"), []
            except LexigamError:
                raise
            except Exception as error:
                cause = f"{type(error).__name__}: {first_line(error)}"
                raise LexigamError(f"the cluster failed with {cause}") from error
            # Else Dask would redo the task if its worker were lost later.
            future.release()
            for note in notes:
                warnings.warn(note, LexigamWarning, stacklevel=2)
            yield index, outcome
            advance(tasks[index].steps)
    finally:
        for future in futures:
            future.release()


def _describe(task: Task) -> str:
    if isinstance(task, Writing):
        return f"{task.survey.file}, from row {task.part.first_row + 1},"
    return str(task.file)


def _call(function: partial[Any]) -> Any:
    return function()


def _on_worker(recipe: _Recipe, task: Task) -> tuple[Outcome, list[str]]:
    outcome = attempt(task, _work(recipe), lambda steps: None)
    with _loading:
        return outcome, [_warnings.pop(0) for _ in range(len(_warnings))]


def _work(recipe: _Recipe) -> Work:
    """Loads the model for the first of a job's tasks on this worker."""
    with _loading:
        if recipe.key not in _loaded:
            if recipe.release != __version__:
                raise InputError(f"a worker has lexigam {__version__}, not {recipe.release}")
            content = recipe.snapshot.content
            if isinstance(content, Path) and not content.exists():
                raise FileError(f"a worker cannot see {content.parent}; it must be a shared folder")
            # Workers inside the user's own process must leave it as it is.
            threads = None if recipe.client_process == _this_process() else _prepare_process()
            model = recipe.snapshot.load()
            if threads and "torch" in sys.modules:
                sys.modules["torch"].set_num_threads(threads)
            if len(_loaded) >= _MAX_LOADED:
                # Of a job that was killed, and so never unloaded.
                del _loaded[next(iter(_loaded))]
            _loaded[recipe.key] = Work(recipe.operation(model, **recipe.arguments), recipe.settings)
        return _loaded[recipe.key]


def _unload(key: str) -> None:
    with _loading:
        _loaded.pop(key, None)


def _prepare_process() -> int:
    """Sizes the thread pools, which start on first use, and returns their size."""
    worker = import_module("distributed").get_worker()
    if getattr(warnings.showwarning, "func", None) is not _keep_warning:
        warnings.showwarning = partial(_keep_warning, warnings.showwarning)
    warnings.simplefilter("default", LexigamWarning)
    threads = int(os.environ.setdefault("POLARS_MAX_THREADS", str(worker.state.nthreads)))
    pl.Config.reload_env_vars()
    if pl.thread_pool_size() > threads:
        _warnings.append(
            f"a worker with {threads} threads already runs Polars on {pl.thread_pool_size()}; "
            f"start it with POLARS_MAX_THREADS={threads}"
        )
    return threads


def _keep_warning(show: Any, message: Warning | str, category: type, *where: Any) -> None:
    """Ours go back to the client with the next result."""
    if issubclass(category, LexigamWarning):
        _warnings.append(str(message))
    else:
        show(message, category, *where)
