"""Running a job's tasks on Dask, which schedules them and redoes those of a lost worker."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from lexigam import __version__
from lexigam._urls import without_credentials
from lexigam._warn import collected_warnings, warn
from lexigam.batch.options import JobSettings
from lexigam.batch.snapshot import Snapshot
from lexigam.batch.tasks import JobTask, Outcomes, Runner, attempt
from lexigam.batch.work import Advance, Work
from lexigam.errors import FileError, InputError, LexigamError, MissingExtraError, first_line

# A worker's models, by job. That of a killed job is never unloaded, so only the newest stay.
_loaded: dict[str, Work] = {}
_loading, _MAX_LOADED = threading.Lock(), 4


@contextmanager
def on_cluster(work: Work, snapshot: Snapshot) -> Iterator[Runner]:
    try:
        distributed = import_module("distributed")
    except ImportError as error:
        raise MissingExtraError(
            f'a cluster needs Dask ({error}). In lexigam\'s folder, run: pip install ".[dask]"'
        ) from error
    client, key = work.options.client, secrets.token_hex(8)
    prepare = partial(type(work.operation), **work.operation.settings)
    load = partial(_load, prepare, snapshot, replace(work.options, client=None), __version__)

    def run(tasks: list[JobTask], advance: Advance) -> Outcomes:
        # Dask would look for keys and futures inside a tuple, but not inside a partial.
        calls, stem = [partial(_on_worker, key, load, it) for it in tasks], secrets.token_hex(8)
        keys = [(f"lexigam-{stem}", index) for index in range(len(calls))]
        futures = client.map(lambda call: call(), calls, key=keys)
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                index = future.key[1]
                try:
                    outcome, warnings = future.result()
                except distributed.KilledWorker:
                    cause = "ended every worker that tried it; they may need more memory"
                    outcome, warnings = LexigamError(f"{tasks[index].name} {cause}"), []
                except Exception as error:
                    cause = f"{type(error).__name__}: {first_line(error)}"
                    failure = LexigamError(f"the cluster failed with {cause}")
                    raise error if isinstance(error, LexigamError) else failure from None
                # Else Dask would redo the task if its worker were lost later.
                future.release()
                for message in dict.fromkeys(warnings):
                    warn(message)
                yield index, outcome
                advance(tasks[index].steps)
        finally:
            for future in futures:
                future.release()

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
            warn("the cluster has no worker yet; the job waits for one")
        yield run
        with suppress(OSError):
            client.run(_unload, key, on_error="ignore")


def _on_worker(key: str, load: Callable[[], Work], task: JobTask) -> tuple[Any, list[str]]:
    with collected_warnings() as warnings:
        with _loading:
            work = _loaded[key] = _loaded.get(key) or load()
            if len(_loaded) > _MAX_LOADED:
                _unload(next(iter(_loaded)))
        return attempt(task.run, work, lambda steps: None), warnings


def _unload(key: str) -> None:
    _loaded.pop(key, None)


def _load(
    prepare: Callable[[Any], Any], snapshot: Snapshot, options: JobSettings, release: str
) -> Work:
    if release != __version__:
        raise InputError(f"a worker has lexigam {__version__}, not {release}")
    if isinstance(snapshot.content, Path) and not snapshot.content.exists():
        raise FileError(f"a worker cannot see {snapshot.content.parent}; it must be shared")
    return Work(prepare(snapshot.load()), options)
