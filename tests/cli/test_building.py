import json

from browseflow.pipelines.build import build
from browseflow.schemas.validation import validate
from browseflow.synthetic import build_synthetic
from tests.pipelines.logs import table


def test_load_dataset_reads_every_config_offline_and_after_a_rebuild(cli, tmp_path, monkeypatch):
    import datasets

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)

    def load(*config):
        return datasets.load_dataset(
            "browseflow/taobaobrowse", *config, cache_dir=tmp_path / "cache"
        )

    built = cli("bf-data", "build", "taobao", "--synthetic", 200)
    assert (built.returncode, built.stderr) == (0, "")
    assert "synthetic taobao" in built.stdout
    first = validate("browseflow/taobaobrowse")
    assert first.valid
    assert load().num_rows == load("slots").num_rows == first.dataset.manifest.records
    assert load("items")["train"].num_rows == len(first.dataset.items)

    second = build_synthetic("taobao", 300, seed=1)
    assert load().num_rows == load("slots").num_rows == second.manifest.records
    assert load()["test"]["depth"] == second.sessions("test")["depth"].to_pylist()
    assert load("items")["train"]["price"] == second.items["price"].to_pylist()


def test_options_arrive_and_the_machines_zone_and_locale_change_nothing(cli, tmp_path):
    rows = [("é", "2024-03-10 02:30:00", "x", 1, "2"), ("é", "2024/03/10 03:10:00", "y", 0, "3")]
    log = table("who timestamp item_id like size", *rows)
    log.to_pandas().to_csv(tmp_path / "my log.csv", index=False)
    built = cli(
        *("bf-data", "build", "custom", "--raw", "my log.csv", "--gap", "1h", "--json"),
        *("--column", "user_id=who", "--event", "like", "--item-attribute", "size:number"),
        env={"TZ": "America/New_York", "LC_ALL": "C", "PYTHONUTF8": "0"},
    )
    options = {
        "columns": {"user_id": "who"},
        "events": ["like"],
        "item_attributes": ["size:number"],
    }
    same = build("custom", log, tmp_path / "same", gap="1h", **options)
    assert json.loads(built.stdout)["content_hash"] == same.manifest.content_hash
    assert (tmp_path / "browseflow" / "custom" / "manifest.json").is_file()


def test_with_no_log_nothing_is_made_up(cli, tmp_path):
    failed = cli("bf-data", "build", "kuairand")
    assert (failed.returncode, failed.stdout) == (2, "")
    assert "bf-data download kuairand" in failed.stderr
    assert "bf-data build kuairand --synthetic" in failed.stderr
    assert not list(tmp_path.iterdir())


def test_a_bad_value_deep_in_a_shard_gives_one_line(cli, tmp_path):
    (tmp_path / "log.csv").write_text("user_id,timestamp,item_id,click\na,01/02/2024,x,0\n")
    failed = cli("bf-data", "build", "custom", "--raw", "log.csv")
    assert failed.returncode == 2
    (line,) = failed.stderr.splitlines()
    assert "log.csv, line 2, column 'timestamp': '01/02/2024' is not a time" in line
