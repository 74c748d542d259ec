"""The folder beside a build's target, where it works and from which it can resume."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from browseflow.dataset_cards.card import CARD_FILES
from browseflow.pipelines.atomic import beside, locked, swap_in
from browseflow.pipelines.job import Job
from browseflow.schemas.errors import InputError, RuleError
from browseflow.schemas.manifest import MANIFEST_NAME, Manifest


def check_target(target: Path) -> None:
    """Refuse to replace anything but an empty folder or one of our datasets."""
    if not target.exists():
        return
    if not target.is_dir():
        raise InputError(f"{target} is a file. Choose another --out.")
    if Path.cwd().is_relative_to(target.resolve()):
        raise InputError(f"A build replaces {target} whole, so run it from outside that folder.")
    ours = set()
    if (target / MANIFEST_NAME).is_file():
        ours |= {MANIFEST_NAME, *CARD_FILES, *Manifest.read(target).files}
    for path in target.rglob("*"):
        name = path.relative_to(target)
        if not (
            path.is_dir() or path.name == ".DS_Store" or ours & {name.as_posix(), name.parts[0]}
        ):
            raise InputError(
                f"{target} holds {name}, which is no part of a browseflow dataset. "
                "Move it away, or choose another --out."
            )


@contextmanager
def workspace(target: Path) -> Iterator[Path]:
    """Kept after an interruption, for the next try. Deleted after success, or a hopeless error."""
    with locked(target):
        folder = beside(target, "building")
        folder.mkdir(exist_ok=True)
        try:
            yield folder
        except (InputError, RuleError, OSError):
            shutil.rmtree(folder, ignore_errors=True)
            raise
        shutil.rmtree(folder)


def publish(job: Job, target: Path) -> None:
    check_target(target)
    # Under its own name, a folder whose dataset has been swapped would look resumable.
    finished = job.folder.rename(job.folder.with_name("finished"))
    swap_in(finished / job.dataset.name, target)
