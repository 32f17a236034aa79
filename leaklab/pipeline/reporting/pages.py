"""HTML pages from the packaged templates. Text is escaped unless it is `Markup`."""

import json
from functools import cache, partial
from typing import Any

import jinja2

from leaklab.pipeline.reporting import wording


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leaklab.pipeline.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: "n/a" if value is None else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = wording.percent
    environment.filters["thousands"] = "{:,}".format
    environment.filters["json"] = partial(json.dumps, indent=2, ensure_ascii=False)
    return environment


def render_page(template: str, **values: Any) -> str:
    """The page that a packaged template gives with these values."""
    return _templates().get_template(template).render(**values)
