from base64 import b64decode

import lxml.etree
import lxml.html
import numpy as np
import pyarrow as pa
import pytest
from matplotlib.figure import Figure

from browseflow.evaluation import evaluate_samples
from browseflow.report.page import save_figure, write_report
from browseflow.report.panels import PANELS
from browseflow.report.tables import markdown, print_scores
from browseflow.schemas.errors import InputError
from tests.made_samples import random_dataset, sample_rows

MARKUP = "<b>[red]$x_|\\frac$"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    return random_dataset(folder, 300, events=("click", "<i>cart"), synthetic=True)


@pytest.fixture(scope="module")
def rows(dataset):
    """Two simulators with the log's own distribution, and one that repeats a single sample."""
    first, second = sample_rows(dataset, 8, seed=1), sample_rows(dataset, 8, seed=2)
    stuck = pa.Table.from_pylist(first[::8] * 2).drop_columns("click_events")
    tables = {
        MARKUP: pa.Table.from_pylist(first),
        "twin": pa.Table.from_pylist(second),
        "stuck": stuck,
    }
    return {name: evaluate_samples(dataset, table) for name, table in tables.items()}


def test_the_page_marks_ties_warns_and_keeps_text_as_text(rows, tmp_path):
    write_report(rows, tmp_path / "report.html", {"picky": "It needs <u>real</u> tails."})
    page = lxml.html.parse(tmp_path / "report.html")
    assert page.xpath("(//table)[1]//tr[td[2]/@class='leads']/td[1]/text()") == [MARKUP, "twin"]
    remarks = [remark.text_content() for remark in page.xpath("//p[@class='remark']")]
    assert [remark[:24] for remark in remarks] == [
        "stuck: Does not model ev",
        "stuck: Its samples barel",
        "picky: Skipped. It needs",
    ]
    assert "synthetic" in page.xpath("string(//h1)")
    assert page.xpath("//script | //link | //i | //u | //td/b | //*[@href]") == []
    sources = [source.partition("data:image/svg+xml;base64,")[2] for source in page.xpath("//@src")]
    assert len(sources) == 1 + len(PANELS) + 2
    for source in sources:
        assert MARKUP in lxml.etree.fromstring(b64decode(source)).itertext()


def test_text_tables_hold_whole_figures(rows, capsys):
    print_scores(rows)
    terminal, text = capsys.readouterr().out, markdown(rows)
    energy = {name: f"{row.metrics['energy_score'].value:.5f}" for name, row in rows.items()}
    assert f"* {energy['twin']}" in terminal
    assert f" {energy['stuck']}" in terminal
    assert f"* {energy['stuck']}" not in terminal
    assert MARKUP in terminal
    assert "…" not in terminal
    assert f"| twin | **{energy['twin']}** |" in text
    assert r"| \<b\>\[red\]\$x\_\|\\frac\$ |" in text
    assert all("(synthetic data)" in line for line in text.splitlines() if line.startswith("#"))


def test_panels_draw_the_logged_figures(dataset, rows):
    logged = dataset.sessions("test").to_pylist()

    def drawn(name):
        axes = Figure().subplots()
        PANELS[name].draw(axes, rows["twin"].diagnostics)
        heights, edges, _ = axes.patches[0].get_data()
        return dict(zip(edges[:-1] + 0.5, heights, strict=True))

    ranks = range(1, 6)
    rates = {r: np.mean([r in y["click_ranks"] for y in logged if y["depth"] >= r]) for r in ranks}
    assert drawn("click-rate") == pytest.approx(rates)
    assert drawn("depths") == pytest.approx(
        {r: np.mean([y["depth"] == r for y in logged]) for r in ranks}
    )
    assert drawn("click-counts")[0] == pytest.approx(
        np.mean([not y["click_ranks"] for y in logged])
    )


def test_one_session_with_no_clicks_still_has_a_report(tmp_path):
    session = {"session_id": MARKUP, "depth": 1, "click_ranks": "[]", "feed_size": 1}
    result = evaluate_samples(pa.Table.from_pylist([session]), pa.Table.from_pylist([session] * 2))
    write_report({"only": result}, tmp_path / "report.html")
    text = lxml.html.parse(tmp_path / "report.html").xpath("string(//body)")
    assert f"{MARKUP}, a feed of 1" in text
    assert "nan" not in text


def test_other_files_are_not_written_over(rows, tmp_path):
    (tmp_path / "samples.csv").write_text("mine")
    with pytest.raises(InputError, match="Choose another name"):
        write_report(rows, tmp_path / "samples.csv")
    with pytest.raises(InputError, match="Choose from scores, click-counts"):
        save_figure(rows, "counts", tmp_path / "figure.png")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
