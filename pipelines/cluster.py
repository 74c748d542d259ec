"""Scale-out on Beam's DaskRunner, with a local cluster or one that exists."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from browseflow.pipelines.runner import ClusterError, Runner, Stage, pipeline
from browseflow.schemas.errors import InputError

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 30
# Local workers leave Ctrl-C to the build that started them, and skip Beam's warning on import.
WORKER_SETUP = """
import logging, signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
logging.root.addHandler(logging.NullHandler())
"""
RESUME = "Run the same command again to go on from the finished shards."


@dataclass(frozen=True)
class DaskRunner(Runner):
    def schedule(self, stage: Stage, shards: list[int]) -> None:
        result = pipeline(stage, [[shard] for shard in shards], self.flags).run()
        try:
            _wait(result, stage)
        except ClusterError:
            raise
        except Exception as error:
            raise ClusterError(f"A Dask worker failed: {error!r}. {RESUME}") from error
        finally:
            result.client.close()  # Beam opens a client for each pipeline and leaves it open


@contextmanager
def dask_runner(
    workers: int | None, scheduler: str | None, flags: Sequence[str]
) -> Iterator[Runner]:
    try:
        import dask
        import distributed
    except ImportError:
        raise InputError("Scaling out needs Dask: pip install 'dask[distributed]'") from None
    with ExitStack() as stack:
        if scheduler is None:
            stack.enter_context(dask.config.set({"distributed.worker.profile.enabled": False}))
            cluster = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=None,
                preload=[WORKER_SETUP],
                silence_logs=logging.ERROR,
            )
            scheduler = stack.enter_context(cluster).scheduler_address
        else:
            try:
                distributed.Client(scheduler, timeout=CONNECT_SECONDS).close()
            except (OSError, ValueError) as error:
                raise InputError(
                    f"Cannot reach a Dask scheduler at {scheduler}: {error}"
                ) from error
        ours = [
            "--runner=apache_beam.runners.dask.dask_runner.DaskRunner",
            f"--dask_client_address={scheduler}",
            "--dask_partition_size=1",
        ]
        yield DaskRunner([*ours, *flags])


def _wait(result: Any, stage: Stage) -> None:
    """Dask itself would wait for ever on a cluster that has lost all its workers."""
    import distributed

    last_worker = time.monotonic()
    while True:
        try:
            distributed.wait(result.futures, timeout=1)
        except TimeoutError:
            if result.client.nthreads():
                last_worker = time.monotonic()
            elif stage.failure.exists():
                return
            elif time.monotonic() - last_worker > NO_WORKER_SECONDS:
                message = f"The Dask cluster has had no worker for {NO_WORKER_SECONDS} s. {RESUME}"
                raise ClusterError(message) from None
        else:
            result.wait_until_finish()
            return
