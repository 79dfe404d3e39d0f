"""Follows a page of the docs, as a reader would."""

import re
import shlex

from harness import REPOSITORY, Warehouse


def follow(page, here):
    """Writes its named files and runs its commands. Returns what the queries printed, and what the page shows."""
    printed, shown = [], []
    blocks = re.findall(
        r"(?:^`(\S+)`\n)?^```(\w+)\n(.*?)^```", (REPOSITORY / page).read_text(), re.MULTILINE | re.DOTALL
    )
    for name, language, text in blocks:
        if name:
            here.write(name, text)
        elif language == "text":
            shown.append(text)
        for program, *arguments in map(shlex.split, text.splitlines() if language == "sh" else []):
            if program == "cd":
                here = Warehouse(here.root / arguments[0])
            elif program == "dbt":
                here.spawn(*arguments, program=program)
            elif (result := here.run(*arguments)) and arguments[0] == "query":
                printed.append(result.out)
    return printed, shown
