"""Fetching a dataset from the Hugging Face Hub, into the client's own cache."""

import re
from pathlib import Path

from browseflow.schemas.errors import InputError
from browseflow.schemas.manifest import CARD_NAME, MANIFEST_NAME, TABLES

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
TIMEOUT_SECONDS = 10


def fetch(repo: str) -> Path:
    """The folder of the dataset's newest commit, or of the cached one if the Hub is unreachable."""
    import httpx2
    from huggingface_hub import HfApi, errors

    api = HfApi()
    try:
        # A download has no time limit, so first see that the Hub answers.
        api.dataset_info(repo, timeout=TIMEOUT_SECONDS)
        unreachable = None
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise InputError(
            "the Hub has no such dataset (for a private one, log in with `hf auth login`)"
        ) from error
    except (httpx2.HTTPError, OSError) as error:
        unreachable = error
    try:
        folder = api.snapshot_download(
            repo,
            repo_type="dataset",
            allow_patterns=[MANIFEST_NAME, CARD_NAME, *(f"{table}/*.parquet" for table in TABLES)],
            local_files_only=unreachable is not None,
        )
    except (httpx2.HTTPError, OSError) as error:
        raise InputError(
            f"it could not be fetched from the Hub ({unreachable or error})"
        ) from error
    if not (Path(folder) / MANIFEST_NAME).is_file():
        raise InputError(f"the Hub dataset of that name has no {MANIFEST_NAME}")
    return Path(folder)


def in_cache(*paths: Path) -> bool:
    """The cache keeps a commit as a folder of links to files elsewhere in the cache."""
    from huggingface_hub import constants

    cache = Path(constants.HF_HUB_CACHE).resolve()
    return all(path.resolve().is_relative_to(cache) for path in paths)
