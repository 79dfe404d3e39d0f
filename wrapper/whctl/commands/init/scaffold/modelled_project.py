"""`whctl init --from`: the files that make an empty project a model of a source."""

import os
import re
from pathlib import Path

from whctl.commands.init.modelling import report
from whctl.commands.init.modelling.dbt_files import DELETES, dbt_files
from whctl.commands.init.modelling.proposal import Proposal
from whctl.commands.init.scaffold.new_project import starter
from whctl.common.errors import ConfigError
from whctl.common.rows import as_markdown
from whctl.config.address import without_passwords
from whctl.privacy.masking import KEY_VARIABLE


def modelled_project(proposal: Proposal, folder: Path) -> dict[str, str]:
    sections = "".join(
        f"## {title}\n\n{as_markdown(rows)}\n"
        for title, rows in report.sections(proposal, width=200).items()
        if rows.rows and title != "Text"
    )
    readme = starter("README.modelled.md").format(sections=sections, deletes=DELETES)
    files = dbt_files(proposal, url_from(folder, declared_url(proposal)))
    names = dict.fromkeys(re.findall(r"\$\{(\w+)\}", declared_url(proposal)))
    names |= {KEY_VARIABLE: None} if has_masks(proposal) else {}
    secrets = "".join(f"          {name}: ${{{{ secrets.{name} }}}}\n" for name in names)
    workflow = starter("ci.yml") + secrets
    return files | {"README.md": readme, ".github/workflows/ci.yml": workflow}


def has_masks(proposal: Proposal) -> bool:
    return any(column.secret for table in proposal.inventory.tables for column in table.kept)


def password_variable(proposal: Proposal) -> str:
    return re.sub("[^A-Z0-9]", "_", proposal.inventory.name.upper()) + "_PASSWORD"


def declared_url(proposal: Proposal) -> str:
    return without_passwords(proposal.inventory.url, f"${{{password_variable(proposal)}}}")


def url_from(folder: Path, url: str) -> str:
    """Rewrites a path that is relative to the working directory as relative to the project."""
    scheme, path = ("sqlite:///", url.removeprefix("sqlite:///")) if url.startswith("sqlite:///") else ("", url)
    if not path.startswith(("/", "~", "${")) and "://" not in path:
        path = os.path.relpath(Path(path).resolve(), folder.resolve())
    if re.search(r"\{[{%#]", path):
        raise ConfigError(
            "dbt would take the source's path for a template. Put it in an environment variable, and give '${NAME}'."
        )
    return scheme + path
