"""Checking a whole dataset: its files, every row, and the rules that span files."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from browseflow.schemas.dataset import DamagedFileError, Dataset
from browseflow.schemas.errors import RuleError
from browseflow.schemas.manifest import CARD_NAME, TABLES
from browseflow.schemas.rules import EXAMPLES, Violation
from browseflow.schemas.shard_checks import check_items, check_shard
from browseflow.schemas.spanning_rules import spanning_violations

MAX_THREADS = 8  # each holds a batch of sessions


@dataclass(frozen=True)
class Validation:
    dataset: Dataset
    violations: list[Violation]  # one for each broken rule

    @property
    def valid(self) -> bool:
        return not self.violations

    def to_json(self) -> str:
        report = self.dataset.identity | {
            "valid": self.valid,
            "violations": [asdict(violation) for violation in self.violations],
        }
        return json.dumps(report, indent=2)

    def raise_if_invalid(self) -> None:
        if self.violations:
            lines = "".join(f"\n  {violation}" for violation in self.violations)
            raise RuleError(f"{self.dataset.name} is not a valid dataset:{lines}")


def validate(dataset: str | Path | Dataset) -> Validation:
    """Every rule of the record format. Rows are streamed; a few bytes of each are kept."""
    dataset = Dataset.open(dataset)
    with ThreadPoolExecutor(min(pa.cpu_count(), MAX_THREADS)) as pool:
        faults = set(pool.map(partial(_fault, dataset), [CARD_NAME, *dataset.manifest.files]))
        violations = list(_folder_violations(dataset))
        try:
            # A file that was edited is still read, so that its bad rows are named too.
            violations += _row_violations(replace(dataset, verify=False), pool)
        except DamagedFileError as error:
            faults.add(f"{error.file} {error.fault}")
    if damaged := pa.array(sorted(filter(None, faults))):
        statement = "each file is there, readable, and matches its checksum"
        violations.insert(0, Violation.of("checksums", statement, damaged))
    return Validation(dataset, _merged(violations))


def _fault(dataset: Dataset, file: str) -> str | None:
    try:
        dataset.path(file)
    except DamagedFileError as error:
        return f"{error.file} {error.fault}"
    return None


def _folder_violations(dataset: Dataset) -> Iterator[Violation]:
    manifest, folder = dataset.manifest, dataset.folder
    stored = {f"{table}/{p.name}" for table in TABLES for p in folder.glob(f"{table}/*.parquet")}
    paired = {file.replace("sessions/", "slots/") for file in dataset.file_names("sessions")}
    unpaired = paired ^ set(dataset.file_names("slots"))
    if strays := pa.array(sorted(stored - manifest.files.keys() | unpaired)):
        statement = "the manifest lists every Parquet file, with slots for each file of sessions"
        yield Violation.of("files_listed", statement, strays)

    if not _fault(dataset, CARD_NAME):
        card = dataset.path(CARD_NAME).read_bytes()
        if manifest.content_hash.encode() not in card:
            statement = "the card names content_hash, or `datasets` may serve rows from its cache"
            yield Violation("card", statement, examples=[CARD_NAME])

    accounting = manifest.accounting
    parts = [accounting.rows_kept, *accounting.left_out.values()]
    if accounting.rows_read != sum(parts) or min(parts) < 0:
        sums = f"{accounting.rows_read} read, {parts[0]} kept, {sum(parts[1:])} left out"
        yield Violation("accounting", "rows read = rows kept + rows left out", examples=[sums])


def _row_violations(dataset: Dataset, pool: ThreadPoolExecutor) -> Iterator[Violation]:
    items = check_items(dataset)
    yield from items.violations
    if not items.complete:
        return
    check = partial(check_shard, dataset, item_count=items.rows)
    shards = list(pool.map(check, dataset.file_names("sessions")))
    yield from (violation for shard in shards for violation in shard.violations)
    if all(shard.complete for shard in shards):
        yield from spanning_violations(dataset, items, shards)


def _merged(violations: list[Violation]) -> list[Violation]:
    merged: dict[str, Violation] = {}
    for new in violations:
        old = merged.get(new.rule, replace(new, count=0, examples=[]))
        examples = (old.examples + new.examples)[:EXAMPLES]
        merged[new.rule] = replace(old, count=old.count + new.count, examples=examples)
    return list(merged.values())
