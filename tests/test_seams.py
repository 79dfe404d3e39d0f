"""The rules of docs/architecture.md that import-linter cannot see."""

import ast
import re

from harness import REPOSITORY
from whctl.config.techniques import TECHNIQUES

SOURCE, KIT = REPOSITORY / "wrapper/whctl", REPOSITORY / "macros/whctl"


def comparisons(words):
    """Lists the files of the package, and of the kit, that compare something with one of these words."""
    for path in SOURCE.rglob("*.py"):
        tests = (
            each for each in ast.walk(ast.parse(path.read_text())) if isinstance(each, ast.Compare | ast.MatchValue)
        )
        for test in tests:
            parts = (part for side in getattr(test, "comparators", [test]) for part in ast.walk(side))
            if any(isinstance(part, ast.Constant) and part.value in words for part in parts):
                yield str(path.relative_to(SOURCE)), ast.unparse(test)
    for path in KIT.rglob("*.sql"):
        for found in re.finditer(rf"[\w.]+ ?(?:[=!]=|in|=) ?[\[(]?'(?:{'|'.join(words)})'", path.read_text()):
            yield str(path.relative_to(KIT)), found[0]


def test_only_the_engines_ask_which_engine_it_is():
    found = list(comparisons({"duckdb", "trino"}))
    assert ("engines/trino.sql", "adapter='trino'") in found
    assert [each for each in found if not each[0].startswith("engines/")] == []


def test_nothing_asks_for_a_technique_by_its_name():
    assert [each for each in comparisons(set(TECHNIQUES)) if re.search("capture|technique", each[1])] == []


def test_the_architecture_page_shows_the_lines_that_are_in_the_code():
    page = (REPOSITORY / "docs/architecture.md").read_text()
    shown = re.findall(r"```python\n# (\S+)\n(.*?)\n```", page, re.DOTALL)
    assert len(shown) >= 3
    for name, line in shown:
        assert line in (SOURCE / name).read_text()
