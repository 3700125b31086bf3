"""Runs a function over jobs, on every core or on a Dask cluster, and keeps each result."""

import json
import os
import signal
import sqlite3
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_type_hints

import joblib
from pydantic import TypeAdapter
from tqdm import tqdm

from controller.lab.bench import versions
from plant_adapters.errors import AdhdpError, InputError, import_with_extra

Finished = Generator[tuple[str, Any]]
"""Keys and results, in the order in which they are finished."""

TABLE = "results_1"  # The number is the format's version.
WORKER_DIED = "A worker died, perhaps for lack of memory."
CONNECT_TIMEOUT_S = 10
SECONDS_BETWEEN_LOGGED_BARS = 10.0


@dataclass(frozen=True)
class Sweep:
    folder: Path | None = None
    """Where results are kept. None keeps nothing."""
    workers: int | None = None
    """Processes on this machine. None uses every core, and 1 stays in this process."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then do the jobs."""
    fresh: bool = False
    """Redo the jobs whose results are stored."""

    def run[JobT, ResultT](
        self, function: Callable[[JobT], ResultT], jobs: Sequence[JobT], title: str = "Runs"
    ) -> list[ResultT]:
        """The results, in the jobs' order.

        The function and the jobs must pickle, and a job must hold all that decides its result.
        A result is stored as JSON, and read back as the type that the function is annotated to
        return: a dataclass, say, of numbers, text and lists.
        """
        codec = TypeAdapter(get_type_hints(function).get("return", Any))
        code = (versions.own_code(), versions.installed_packages(), versions.code_of(function))
        version = joblib.hash((sys.version, code, function.__qualname__))
        keys = [version + joblib.hash(job, "sha1") for job in jobs]
        with _stored_results(self.folder) as store:
            lookup = f"SELECT key, json FROM {TABLE} WHERE key = ?"
            texts = dict(
                row for key in keys if not self.fresh for row in store.execute(lookup, [key])
            )
            pairs = zip(keys, jobs, strict=True)
            left = {key: partial(function, job) for key, job in pairs if key not in texts}
            if texts:
                print(f"{title}: {len(texts)} found in {self.folder}.", file=sys.stderr)
            try:
                if left:
                    with _bar(title, texts, left) as bar, closing(self._finish(left)) as results:
                        for key, result in results:
                            texts[key] = json.dumps(codec.dump_python(result))
                            store.execute(f"REPLACE INTO {TABLE} VALUES (?, ?)", (key, texts[key]))
                            bar.update()
            except KeyboardInterrupt:
                if self.folder:
                    print("Stopped. The same command carries on from here.", file=sys.stderr)
                raise
        return [codec.validate_python(json.loads(texts[key])) for key in keys]

    def _finish(self, calls: Mapping[str, Callable[[], Any]]) -> Finished:
        if self.scheduler:
            return _on_cluster(calls, self.scheduler)
        return _on_cores(calls, self.workers or joblib.cpu_count())


@contextmanager
def _stored_results(folder: Path | None) -> Iterator[sqlite3.Connection]:
    """Each is stored as it arrives, so a kill loses none."""
    path = folder / "bench.sqlite" if folder else ":memory:"
    with suppress(OSError):  # Connecting then fails.
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as store:
            store.execute(f"CREATE TABLE IF NOT EXISTS {TABLE} (key TEXT PRIMARY KEY, json TEXT)")
            yield store
    except sqlite3.Error as error:
        raise InputError(
            f"Cannot keep results in {path}: {error}. Give --state-dir another folder, or delete "
            "the file if it is damaged."
        ) from error


def _on_cores(calls: Mapping[str, Callable[[], Any]], workers: int) -> Finished:
    backend = joblib.parallel_config(
        "loky", inner_max_num_threads=1, initializer=_follow_parent, initargs=(os.getpid(),)
    )
    try:
        with backend, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*adjusting the input task iterator")
            run = joblib.Parallel(
                min(workers, len(calls)), batch_size=1, return_as="generator_unordered"
            )
            yield from run(joblib.delayed(_keyed)(*call) for call in calls.items())
    except BrokenExecutor as error:
        raise AdhdpError(f"{WORKER_DIED} Try fewer --workers.") from error


def _on_cluster(calls: Mapping[str, Callable[[], Any]], address: str) -> Finished:
    """Not through joblib, which would keep the jobs here if the cluster had just one thread."""
    dask = import_with_extra("distributed", "dask")
    try:
        client = dask.Client(address, timeout=CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler {address}: {error}. Give the address that `dask scheduler` prints."
        ) from error
    with client:
        if not client.nthreads():
            tqdm.write(f"Waiting for a worker: `dask worker {address}` starts one.", sys.stderr)
        code = versions.own_code()
        futures = [client.submit(_keyed, *call, code, pure=False) for call in calls.items()]
        try:
            for future in dask.as_completed(futures):
                yield future.result()
        except dask.KilledWorker as error:
            raise AdhdpError(f"{WORKER_DIED} See the cluster's logs.") from error
        except (CancelledError, ImportError) as error:
            raise AdhdpError(
                f"The cluster at {address} dropped a run: {error}. Check that its scheduler is "
                "up, and that adhdp is installed there and on every worker."
            ) from error


def _keyed(key: str, call: Callable[[], Any], code: str | None = None) -> tuple[str, Any]:
    if code and code != versions.own_code():
        raise AdhdpError(
            f"A worker on {os.uname().nodename} has other code than this adhdp. "
            "Install the same version there, and restart the worker."
        )
    return key, call()


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _bar(title: str, done: Mapping[str, object], left: Mapping[str, object]) -> tqdm[Any]:
    interval_s = 0.1 if sys.stderr.isatty() else SECONDS_BETWEEN_LOGGED_BARS
    total = len(done) + len(left)
    return tqdm(
        desc=title, total=total, initial=len(done), unit="run", mininterval=interval_s, smoothing=0
    )
