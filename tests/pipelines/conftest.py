import pytest

from browseflow.pipelines.build import build
from browseflow.pipelines.runner import Runner


def bare_card(folder, manifest):
    (folder / "README.md").write_text(f"content_hash {manifest.content_hash}")


@pytest.fixture
def quick(monkeypatch):
    """Leave out Beam and the card, which take most of a tiny build's time and touch no record."""
    monkeypatch.setattr(Runner, "schedule", lambda self, stage, shards: stage(shards))
    monkeypatch.setattr("browseflow.pipelines.build.write_card", bare_card)


@pytest.fixture
def make(tmp_path, quick):
    """Build a custom log into a fresh folder."""
    made = []

    def make(raw, source="custom", **options):
        made.append(build(source, raw, tmp_path / f"out{len(made)}", **options))
        return made[-1]

    return make
