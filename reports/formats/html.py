"""One HTML page, with its style sheet and figures inside it, and no script."""

from functools import cache

import jinja2
from markupsafe import Markup

from reports import wording
from reports.escapes import one_line, visible
from reports.model import RULES, Report
from reports.plots import charts, lanes


def render(report: Report) -> str:
    return _template().render(report=report, labels=wording.labels(report.sinks))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("reports"),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"wording": wording, "charts": charts, "lanes": lanes, "RULES": RULES}
    environment.filters["one_line"] = one_line
    return environment.get_template("report.html")


def _printable(value: object) -> object:
    """Every value that a template prints comes through here, before it is escaped."""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value
