"""A dataset's README.md."""

from pathlib import Path

import yaml

from browseflow.schemas.manifest import Manifest
from browseflow.schemas.record import SPLITS


def write_card(folder: Path, manifest: Manifest) -> None:
    splits = [split for split in SPLITS if manifest.records.get(split)]
    files = {
        "sessions": {split: f"sessions/{split}-*.parquet" for split in splits},
        "slots": {split: f"slots/{split}-*.parquet" for split in splits},
        "items": {"train": "items/*.parquet"},
    }
    configs = [
        {
            "config_name": name,
            "default": name == "sessions",
            "description": f"content_hash {manifest.content_hash}",
            "data_files": [{"split": split, "path": path} for split, path in paths.items()],
        }
        for name, paths in files.items()
    ]
    header = yaml.safe_dump({"configs": configs}, sort_keys=False)
    (folder / "README.md").write_text(f"---\n{header}---\n", encoding="utf-8")
