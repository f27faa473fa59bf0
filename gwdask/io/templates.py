"""Pages from the templates that lie beside the code."""

from functools import cache

import jinja2


@cache
def page_template(package: str, name: str) -> jinja2.Template:
    """That in `NAME.html.jinja`. It escapes all that it is given, so users' text stays text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template(f"{name}.html.jinja")
