import re
import shlex

from harness import REPOSITORY, Warehouse


def test_the_tutorial_gives_the_output_that_it_shows(tmp_path):
    page, here = (REPOSITORY / "docs/tutorial.md").read_text(), Warehouse(tmp_path)
    printed, shown = [], []
    for name, language, text in re.findall(r"(?:^`(\S+)`\n)?^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if name:
            here.write(name, text)
        elif language == "text":
            shown.append(text)
        for program, *arguments in map(shlex.split, text.splitlines() if language == "sh" else []):
            if program == "cd":
                here = Warehouse(here.root / arguments[0])
            elif (result := here.run(*arguments)) and arguments[0] == "query":
                printed.append(result.out)

    assert len(shown) == 3
    assert printed == shown
