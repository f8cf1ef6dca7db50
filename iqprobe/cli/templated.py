"""A session for the commands that take --template."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from iqprobe.cli.live import LiveOptions
from iqprobe.cli.template_options import SourceOptions
from iqprobe.client.session import Session
from iqprobe.templates.learn import dialect_of
from iqprobe.templates.render import Renderer, rendering


@contextmanager
def templated_session(
    options: LiveOptions, command: str, max_requests: int | None, source: str | None
) -> Iterator[tuple[Session, Renderer | None]]:
    """A template that can't be used is refused before a run is made."""
    template = SourceOptions(runs=options.runs).load(source) if source else None
    learned = dialect_of(template) if template else None
    session = options.open_session(command, max_requests)
    if learned:
        session.rules = replace(session.rules, dialects=(learned.row, *session.rules.dialects))
    if template is None:
        yield session, None
        return
    with rendering(template) as renderer:
        yield session, renderer
