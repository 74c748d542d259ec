"""A dataset's card: README.md, its plots and its Croissant metadata."""

import json
import re
import shlex
from pathlib import Path

import pyarrow.parquet as pq
import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from pydantic import JsonValue

from browseflow.audit.leaks import SAMPLE_ITEMS, Audit, audit
from browseflow.dataset_cards.croissant import croissant
from browseflow.dataset_cards.sources import CREDITS, PROJECT_PAPER, credit
from browseflow.dataset_cards.statistics import describe
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError
from browseflow.schemas.manifest import CARD_NAME, TABLES, Manifest
from browseflow.schemas.record import SPLITS
from browseflow.schemas.text import printable

PLOTS_NAME, CROISSANT_NAME = "plots.svg", "croissant.json"
CARD_FILES = (CARD_NAME, PLOTS_NAME, CROISSANT_NAME)
QUICK_AUDIT_ITEMS = SAMPLE_ITEMS // 10  # every build pays for it
# The audit's section, or the place for one.
AUDIT_SECTION = re.compile(r"^## Does the context give.*?(?=^## )|(?=^## Limits$)", re.M | re.S)

# Markup characters, an underscore that is not inside a word, and what would make a bare link.
MARKUP = re.compile(r"""[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.""")


def as_text(value: object) -> object:
    """Escape what Markdown or HTML would act on, links included. `Markup` is already safe."""
    if isinstance(value, Markup):
        return value
    return Markup(MARKUP.sub(lambda found: f"&#{ord(found[0])};", printable(value)))


TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    finalize=as_text,
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.filters["thousands"] = "{:,}".format


def write_card(folder: Path, manifest: Manifest) -> None:
    """Write the card of the Parquet files that are already in `folder`."""
    dataset = Dataset(folder, manifest, folder.name, verify=False)
    schemas = {
        table: pq.read_schema(dataset.path(dataset.file_names(table)[0])) for table in TABLES
    }
    statistics = describe(dataset)
    sessions = schemas["sessions"]
    source = manifest.source if manifest.source in CREDITS else "custom"
    card = TEMPLATES.get_template(f"{source}.md.jinja").render(
        manifest=manifest,
        credit=credit(manifest),
        paper=PROJECT_PAPER,
        statistics=statistics,
        profile=sessions.field("profile").type.names if "profile" in sessions.names else [],
        attributes=schemas["items"].names[2:],
        audit=audit(dataset, QUICK_AUDIT_ITEMS) if manifest.tail == "filled" else None,
        quick=True,
        # One line in an indented code block, where nothing is markup.
        command=Markup(printable(rebuild_command(manifest))),
    )
    contents = {
        CARD_NAME: f"---\n{yaml.safe_dump(_metadata(manifest), sort_keys=False)}---\n{card}",
        PLOTS_NAME: TEMPLATES.get_template("plots.svg.jinja").render(
            curves=statistics.curves, synthetic=manifest.synthetic
        ),
        CROISSANT_NAME: json.dumps(croissant(manifest, schemas), indent=2) + "\n",
    }
    for name, text in contents.items():
        (folder / name).write_text(text, encoding="utf-8")


def add_audit(result: Audit) -> None:
    """Put an audit in its dataset's card. The rest of the card stays as its owner left it."""
    path = result.dataset.path(CARD_NAME)
    if path.is_symlink():
        raise InputError(f"{path} is a link, as in the Hub's cache. Update the original's card.")
    section = TEMPLATES.get_template("audit.md.jinja").render(audit=result, quick=False)
    card, found = AUDIT_SECTION.subn(lambda _: section, path.read_text(encoding="utf-8"), count=1)
    if not found:
        raise InputError(f"{path} has no heading '## Limits', above which the audit goes.")
    (staged := path.with_name(f".{CARD_NAME}.new")).write_text(card, encoding="utf-8")
    staged.replace(path)


def rebuild_command(manifest: Manifest) -> str:
    words = ["bf-data", "build", manifest.source]
    origin: dict[str, JsonValue] = {"raw": "RAW"}
    if world := manifest.world:
        origin = {"synthetic": world.get("visits", "N"), "seed": world.get("seed", 0)}
    for name, value in (origin | manifest.options).items():
        for each in value if isinstance(value, list) else [value]:
            words += [f"--{name.replace('_', '-')}", str(each)]
    return shlex.join(words)


def _metadata(manifest: Manifest) -> dict[str, object]:
    splits = list(filter(manifest.records.get, SPLITS))
    files = {
        "sessions": {split: f"sessions/{split}-*.parquet" for split in splits},
        "slots": {split: f"slots/{split}-*.parquet" for split in splits},
        "items": {"train": "items/*.parquet"},
    }
    about = credit(manifest)
    return {
        "pretty_name": about.title,
        "license": about.licence,
        "tags": ["browseflow", "user-simulation", "recommendation"]
        + ["synthetic"] * manifest.synthetic,
        "configs": [
            {
                "config_name": name,
                "default": name == "sessions",
                # `datasets` keys its cache on this, and would otherwise serve an old build's rows.
                "description": f"content_hash {manifest.content_hash}",
                "data_files": [{"split": split, "path": path} for split, path in paths.items()],
            }
            for name, paths in files.items()
        ],
    }
