"""Self-contained HTML pages. Each extends `pages/shell.html`, runs no script and loads nothing."""

import hashlib
from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from iqprobe import __version__
from iqprobe.report.terminal.screen import count, visible_lines

_PAGES = Path(__file__).parent / "pages"


def render_page(template: str, **context: Any) -> str:
    """The policy allows only the shell's own style sheet, so a page can have no `style` attributes."""
    environment = Environment(
        loader=FileSystemLoader(_PAGES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Before escaping, which would change a key's spelling.
        finalize=lambda value: visible_lines(value) if type(value) is str else value,
    )
    environment.filters["counted"] = count
    style = (_PAGES / "shell.css").read_text(encoding="utf-8")
    style_hash = Markup(b64encode(hashlib.sha256(style.encode()).digest()).decode())
    page = environment.get_template(template)
    return page.render(context, style=Markup(style), style_hash=style_hash, version=__version__)
