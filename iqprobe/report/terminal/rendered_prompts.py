"""A rendered prompt. Only the prompt goes to stdout, so that it can be saved or piped."""

from iqprobe.report.terminal.screen import Screen
from iqprobe.templates.render import RenderError
from iqprobe.templates.rendered_request import RenderedRequest


def show_rendered(screen: Screen, rendered: RenderedRequest) -> None:
    show_notes(rendered)
    if rendered.error:
        show_render_error(rendered, rendered.error)
    else:
        screen.raw(rendered.prompt.encode("utf-8", "backslashreplace"))


def show_notes(rendered: RenderedRequest) -> None:
    for note in rendered.notes:
        Screen(stderr=True).line(note)


def show_render_error(rendered: RenderedRequest, error: RenderError) -> None:
    screen, finding = Screen(stderr=True), rendered.findings[0]
    screen.line((f"{finding.code}:", "bold red"), f" {rendered.source}: {finding.message}")
    if error.source_line:
        screen.line((f"{error.line} | ", "dim"), error.source_line, indent=2, wrap=False)
    screen.line(("Fix: ", "bold"), finding.fix, indent=2, hang=5)
