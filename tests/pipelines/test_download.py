import hashlib
import io
import tarfile
import zipfile
from types import SimpleNamespace

import pytest

from browseflow.pipelines import download, unpacking
from browseflow.schemas.errors import InputError
from tests.loopback import serving


def tar(name, content=b"rows", **fields):
    member, buffer = tarfile.TarInfo(name).replace(**fields), io.BytesIO()
    member.size, member.type = len(content), tarfile.SYMTYPE if fields else tarfile.REGTYPE
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, "rows")
    return buffer.getvalue()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """`site.offer(archives)` makes them the kuairand release. Zips get no MD5."""
    files, asked, releases = {}, [], {}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(download, "RELEASES", releases)

    def answer(request, _):
        asked.append(name := request.path[1:])
        return (200, files[name], {}) if name in files else (404, b"", {})

    def offer(archives):
        files.update(archives)
        sums = {
            name: None if name.endswith(".zip") else hashlib.md5(content).hexdigest()
            for name, content in archives.items()
        }
        releases["kuairand"] = {"1k": download.Release(url, sums)}

    with serving(answer) as url:
        yield SimpleNamespace(offer=offer, files=files, asked=asked, url=url)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_rerun_fetches_only_what_is_missing(site, tmp_path):
    second = zipped("pages/b.html", "__MACOSX/pages/._b.html")
    site.offer({"a.tar.gz": tar("Log/data/a.csv"), "b.zip": second})
    del site.files["b.zip"]
    with pytest.raises(InputError, match=r"Cannot download b\.zip: 404"):
        download.download("kuairand")
    assert not (tmp_path / "raw/kuairand").exists()
    site.files["b.zip"] = second
    download.download("kuairand")
    assert site.asked == ["a.tar.gz", "b.zip", "b.zip"]
    assert contents(tmp_path / "raw") == {
        "kuairand/Log/data/a.csv": "rows",
        "kuairand/pages/b.html": "rows",
    }


@pytest.mark.parametrize(
    ("name", "archive", "cause"),
    [
        ("a.tar.gz", tar("../a.csv"), "leads out"),
        ("a.tar.gz", tar("a.csv", b"", linkname="elsewhere"), "a link"),
        ("a.zip", zipped("data/../../a.csv"), "leads out"),
        ("a.zip", zipped("..\\a.csv"), "leads out"),
        ("a.zip", zipped("a.csv")[:-30], "is damaged"),
        ("a.zip", zipped("a.csv").replace(b"rows", b"ruin"), "is damaged"),
        ("a.zip", zipped("a", "b", "c"), "more than 2 files"),
        ("a.tar.gz", tar("a.csv", bytes(2000)), "unpacks to more than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_leaves_nothing(site, tmp_path, monkeypatch, name, archive, cause):
    monkeypatch.setattr(unpacking, "MAX_MEMBERS", 2)
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 1000)
    site.offer({name: archive})
    with pytest.raises(InputError, match=cause):
        download.download("kuairand")
    assert not [*tmp_path.rglob("a.csv"), *tmp_path.glob("raw/kuairand")]


def test_an_absolute_path_is_refused(site, tmp_path):
    site.offer({"a.tar.gz": tar(str(tmp_path / "a.csv"))})
    with pytest.raises(InputError, match="leads out"):
        download.download("kuairand")
    assert not (tmp_path / "a.csv").exists()


def test_a_download_past_the_limit_is_refused(site, monkeypatch):
    monkeypatch.setattr(download, "MAX_ARCHIVE_BYTES", 10)
    site.offer({"a.zip": zipped("a.csv")})
    with pytest.raises(InputError, match="over the limit"):
        download.download("kuairand")


def test_files_already_there_are_kept(site, tmp_path):
    site.offer({"a.zip": zipped("a.csv")})
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(InputError, match="already holds files"):
        download.download("kuairand", tmp_path)
    assert (contents(tmp_path), site.asked) == ({"mine.txt": "mine"}, [])


def test_the_command_holds_a_mirror_to_the_published_checksum(site, cli, tmp_path):
    site.files["KuaiRand-Pure.tar.gz"] = tar("a.csv")
    done = cli("bf-data", "download", "kuairand", "--version", "Pure", "--mirror", site.url)
    assert done.returncode == 2
    assert "does not match its published MD5, 0820331067a3784d9691136f772b35a7" in done.stderr
    assert contents(tmp_path) == {}
