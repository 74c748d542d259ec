"""Replace a folder in one step, so that no failure leaves half of one in its place."""

import ctypes
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from browseflow.schemas.errors import InputError


def beside(target: Path, purpose: str) -> Path:
    """A hidden sibling of `target`, and so on the same file system."""
    target = target.resolve()
    return target.with_name(f".{target.name}.{purpose}")


@contextmanager
def locked(target: Path) -> Iterator[None]:
    """Be the only writer of `target`. The lock ends with its process, however that ends."""
    lock = FileLock(beside(target, "lock"), timeout=0)
    target.resolve().parent.mkdir(parents=True, exist_ok=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another process is writing {target}. Wait for it to end.") from None
    try:
        if (old := beside(target, "old")).exists() and not target.exists():
            old.rename(target.resolve())  # a writer was killed between the two renames of `swap_in`
        yield
    finally:
        lock.release()


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `target` if the block succeeds.

    The caller decides beforehand whether what is at `target` may be replaced.
    """
    with locked(target):
        staged = beside(target, "new")
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        try:
            yield staged
            swap_in(staged, target)
        finally:
            shutil.rmtree(staged, ignore_errors=True)


def swap_in(staged: Path, target: Path) -> None:
    """Move `staged` to `target`, and delete what was there."""
    target = target.resolve()
    if not target.exists():
        staged.rename(target)
    elif _exchange(staged, target):
        shutil.rmtree(staged)
    else:
        old = beside(target, "old")
        shutil.rmtree(old, ignore_errors=True)
        target.rename(old)
        try:
            staged.rename(target)
        except BaseException:
            old.rename(target)
            raise
        shutil.rmtree(old)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two paths in one system call, where Linux and the file system offer it."""
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None) if os.name == "posix" else None
    here, exchange = -100, 2  # AT_FDCWD, RENAME_EXCHANGE
    return bool(renameat2 and renameat2(here, bytes(first), here, bytes(second), exchange) == 0)
