"""The two pages on change, run on the demo."""

import re
import shlex

import pytest

from harness import REPOSITORY, Warehouse


def follow(wh, name):
    """Does what the page says. Returns what each command printed, and the output that the page shows."""
    printed, shown = [], []
    for language, text in re.findall(
        r"^```(\w+)\n(.*?)^```", (REPOSITORY / "docs" / name).read_text(), re.MULTILINE | re.DOTALL
    ):
        if language == "diff":
            old, new = (line[1:] for line in text.splitlines())
            path = wh.root / "models/marts/sales/fct_returns.sql"
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new))
        elif language == "text":
            shown.append(text)
        for line in text.splitlines() if language == "sh" else []:
            printed.append(wh.run(*shlex.split(line.replace("/srv/warehouse", str(wh.root)))[1:]).out)
    return printed, shown


@pytest.mark.long
def test_the_pages_give_what_they_show(tmp_path):
    wh = Warehouse.new(tmp_path / "wh", "--demo")
    printed, shown = follow(wh, "explaining.md")
    assert "This changed an earlier month: 2025-03" in printed[2]
    assert [printed[3]] == shown
    assert "receipt_id=" in printed[-1]

    *_, least, plan, markdown, _, diff = follow(wh, "changing.md")[0]
    assert least.split()[-1] == "0"
    assert "A refresh would publish" in markdown
    figures = [line.split() for line in diff.splitlines() if line.startswith("fct_returns")]
    assert figures
    assert all(line in map(str.split, plan.splitlines()) for line in figures)
