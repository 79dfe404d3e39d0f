import re
import shlex

from harness import REPOSITORY


def test_the_tutorial_gives_the_output_that_it_shows(wh):
    page = (REPOSITORY / "docs/tutorial.md").read_text()
    shown = []
    for name, language, text in re.findall(r"(?:^`(\S+)`\n)?^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if name:
            wh.write(name, text)
        elif language == "sh":
            results = [wh.run(*shlex.split(line)[1:]) for line in text.splitlines()]
        else:
            shown.append((results[-1].out, text))

    assert shown
    assert [printed for printed, _ in shown] == [text for _, text in shown]
