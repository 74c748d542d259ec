from browseflow.demo import demo


def test_the_demo_ends_with_the_table_and_a_comparison_beside_the_truth(tmp_path, capsys):
    demo(tmp_path, visits=300)
    printed = capsys.readouterr().out
    places = [printed.index(text) for text in ("resample", "true distribution", "best-rated first")]
    assert max(places) == places[-1]
    assert "synthetic" in printed.lower()
    assert "True" in printed[places[-1] :]
