"""Finding the four files of each AdSERP trial, in folders or inside the downloaded zips."""

import glob
import re
import zipfile
import zlib
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from browseflow.schemas.errors import InputError

# Kind of file -> the name of its folder or archive.
FOLDERS = {
    ".csv": "mouse-movement-data",
    ".html": "serps",
    ".json": "ad-boundary-data",
    ".xml": "trial-metadata",
}
# These hold files with the same names as the mouse logs.
EYE_TRACKING = re.compile(r"(fixation|pupil)-data")
TRIAL = re.compile(r"p\d+-b\d+-t\d+")
MAX_FILE_BYTES = 64 << 20


@dataclass(frozen=True)
class Member:
    path: Path
    archive: zipfile.ZipFile | None = None
    name: str = ""  # inside the archive

    def __str__(self) -> str:
        return f"{self.path}, {self.name}" if self.archive else str(self.path)

    def read(self) -> bytes:
        size = (
            self.archive.getinfo(self.name).file_size if self.archive else self.path.stat().st_size
        )
        if size > MAX_FILE_BYTES:
            raise InputError(f"{self} is over the limit of {MAX_FILE_BYTES >> 20} MiB a file.")
        try:
            return self.archive.read(self.name) if self.archive else self.path.read_bytes()
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"Cannot read {self}: {error}. Download it again.") from error


def find_trials(raw: Path, stack: ExitStack) -> dict[str, dict[str, Member]]:
    """Trial -> kind -> file, at any depth under `raw`. Archives stay open until `stack` closes."""
    trials: dict[str, dict[str, Member]] = defaultdict(dict)
    # Unlike `Path.rglob`, this enters linked folders.
    names = glob.glob("**", root_dir=raw, recursive=True)  # noqa: PTH207
    paths = [raw] if raw.is_file() else [raw / name for name in sorted(filter(_is_wanted, names))]
    members = [(PurePosixPath(path.name), Member(path)) for path in paths]
    for path in paths:
        if path.suffix.lower() == ".zip":
            archive = stack.enter_context(_open_zip(path))
            inside = filter(_is_wanted, archive.namelist())
            members += [(PurePosixPath(name), Member(path, archive, name)) for name in inside]
    for name, member in members:
        if (kind := name.suffix.lower()) in FOLDERS and TRIAL.fullmatch(name.stem):
            # An archive often lies beside its unpacked copy.
            first = trials[name.stem].setdefault(kind, member)
            if first is not member and first.read() != member.read():
                raise InputError(f"{first} and {member} differ. Keep one of them.")
    found = {kind for files in trials.values() for kind in files}
    if missing := [f"{FOLDERS[kind]} (*{kind})" for kind in FOLDERS if kind not in found]:
        raise InputError(
            f"{raw} has no folder or zip of AdSERP's {', '.join(missing)}. "
            "Fetch them with `bf-data download adserp`."
        )
    return dict(sorted(trials.items()))


def _is_wanted(name: str) -> bool:
    hidden = any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(name).parts)
    return not hidden and not EYE_TRACKING.search(name)


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is not a whole zip file. Download it again.") from error
