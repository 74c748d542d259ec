import pytest

from browseflow.pipelines import atomic
from browseflow.schemas.errors import InputError


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(atomic, "_exchange", lambda first, second: False)
    target = tmp_path / "new" / "folder"
    for name in "first", "second":
        with atomic.replacing(target) as staged:
            (staged / name).touch()
    with pytest.raises(KeyboardInterrupt), atomic.replacing(target) as staged:
        (staged / "third").touch()
        raise KeyboardInterrupt
    assert [path.name for path in target.iterdir()] == ["second"]
    assert [path for path in target.parent.iterdir() if path.is_dir()] == [target]


def test_there_is_one_writer_at_a_time(tmp_path):
    with atomic.locked(tmp_path / "folder"), pytest.raises(InputError, match="Another process"):
        atomic.replacing(tmp_path / "folder").__enter__()


def test_a_folder_left_aside_by_a_killed_writer_comes_back(tmp_path):
    atomic.beside(tmp_path / "folder", "old").mkdir()
    with atomic.locked(tmp_path / "folder"):
        assert (tmp_path / "folder").is_dir()
