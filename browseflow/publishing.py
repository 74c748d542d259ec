"""Uploading a dataset to the Hugging Face Hub."""

import re
from pathlib import Path

import httpx2
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from browseflow.dataset_cards.card import CARD_FILES
from browseflow.schemas.dataset import Dataset
from browseflow.schemas.errors import InputError
from browseflow.schemas.hub import HUB_ID, TIMEOUT_SECONDS
from browseflow.schemas.manifest import CARD_NAME, MANIFEST_NAME, TABLES
from browseflow.schemas.validation import validate

REAL_NAMES = re.compile("taobao|kuairand|adserp")
NEW_REPO_FILES = {".gitattributes", CARD_NAME, "LICENSE"}


def publish(dataset: str | Path | Dataset, repo: str, *, public: bool = False) -> str:
    """Validate, then upload in one commit that also removes stale shards. Returns its address.

    Only the dataset's own files go up, whatever else lies in its folder.
    """
    if not HUB_ID.fullmatch(repo):
        raise InputError(f"--repo takes OWNER/NAME, not {repo!r}.")
    dataset = Dataset.open(dataset)
    letters = re.sub("[^a-z]", "", repo.partition("/")[2].lower())
    if dataset.manifest.synthetic and REAL_NAMES.search(letters) and "synthetic" not in letters:
        raise InputError(
            f"{dataset.name} is synthetic, and {repo} reads as a real dataset's name. "
            f"Publish it as {repo}-synthetic."
        )
    validate(dataset).raise_if_invalid()
    card = [name for name in CARD_FILES if (dataset.folder / name).exists()]
    files = {name: dataset.path(name) for name in (MANIFEST_NAME, *card, *dataset.manifest.files)}
    try:
        return _upload(files, repo, public, dataset.manifest.content_hash)
    except (httpx2.HTTPError, OSError, ValueError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        remedy = f"\nLog in with `hf auth login`, with write access to {repo}."
        cause = f"Cannot publish to {repo}: {error}"
        raise InputError(cause + remedy if status in (401, 403) else cause) from error


def _upload(files: dict[str, Path], repo: str, public: bool, content_hash: str) -> str:
    api = HfApi()
    api.create_repo(repo, repo_type="dataset", private=not public, exist_ok=True)
    info = api.dataset_info(repo, timeout=TIMEOUT_SECONDS)
    if info.private is False and not public:
        raise InputError(f"{repo} already exists and is public. Add --public to upload to it.")
    present = set(api.list_repo_files(repo, repo_type="dataset", revision=info.sha))
    if MANIFEST_NAME not in present and present - NEW_REPO_FILES:
        raise InputError(f"{repo} holds files that are not a browseflow dataset. Name another.")
    ours = {name for name in present if name.split("/")[0] in (*TABLES, *CARD_FILES)}
    # `upload_folder` would split a large dataset over several commits.
    commit = api.create_commit(
        repo,
        [
            *(CommitOperationDelete(name) for name in sorted(ours - files.keys())),
            *(CommitOperationAdd(name, path) for name, path in files.items()),
        ],
        repo_type="dataset",
        commit_message=f"Publish content_hash {content_hash}",
        parent_commit=info.sha,
    )
    if public and info.private:
        api.update_repo_settings(repo, repo_type="dataset", private=False)
    return commit.commit_url
