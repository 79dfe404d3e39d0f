"""Renders the page. Its content security policy allows only its own style and script, by their hashes."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape

from whctl.catalog.nodes import Fact
from whctl.commands.docs.charts import charts, duration
from whctl.commands.docs.loads import Loads
from whctl.commands.docs.mapping import Mart
from whctl.commands.docs.marts import Contents
from whctl.commands.docs.measures import measures_of
from whctl.commands.docs.personal import Place
from whctl.commands.docs.problems import Rejected
from whctl.commands.docs.stars import bus_matrix, diagram, links
from whctl.common.progress import counted
from whctl.config.project import Project


def render_page(
    project: Project,
    published_at: str | None,
    notices: Sequence[str],
    contents: Contents,
    marts: Sequence[Mart],
    loads: Loads,
    rejects: Sequence[Rejected],
    places: Sequence[Place] | None,
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("whctl.commands.docs"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "duration": duration, "dotted": _dotted}
    style, script = (_asset(name) for name in ("page.css", "filter.js"))
    catalog = contents.catalog
    return environment.get_template("page.html").render(
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; base-uri 'none'; form-action 'none'",
        style=Markup(style),
        script=Markup(script),
        title=project.root.name,
        published_at=published_at,
        notices=notices,
        matrix=bus_matrix(catalog),
        diagrams=[diagram(catalog, fact) for fact in catalog.of_kind(Fact)],
        marts=marts,
        descriptions={mart.model: mart.description for mart in marts},
        measures={fact.name: measures_of(fact, project.standard_facts) for fact in catalog.of_kind(Fact)},
        links=links(catalog),
        loads=loads,
        rejects=rejects,
        places=places,
        charts=charts(loads) if loads.bars else [],
    )


def _asset(name: str) -> str:
    return (files("whctl.commands.docs") / "templates" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _dotted(name: str) -> Markup:
    """Marks each dot in a name as a line break opportunity, so that a long name wraps there first."""
    return Markup(".<wbr>").join(map(escape, name.split(".")))
