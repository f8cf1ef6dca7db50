"""A mended template: what was mended, the diff, one prompt before and after, and how to serve it."""

from iqprobe.core.jsontext import clip
from iqprobe.prompts.markers import difference
from iqprobe.report.terminal.screen import Screen, count
from iqprobe.servers.known import SERVERS
from iqprobe.templates.mend.fix import Example, TemplateFix

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_LONGEST_DIFF_LINE = 300
_CONTEXT, _LONGEST_CHANGE = 60, 240


def show_fix(screen: Screen, fix: TemplateFix) -> None:
    template, applied = fix.template, fix.template.mended.applied
    errors = sum(finding.is_error for finding in fix.findings)
    if errors:
        badge = ("PARTLY FIXED" if applied else "NOT FIXED", "bold red")
    else:
        badge = ("FIXED" if applied else "UNCHANGED", "bold green")
    done = count(len(applied), "change") if applied else "no change"
    left = f", {count(errors, 'error')} left" if errors else ""
    screen.line(badge, "  ", (f"{template.source}: ", "bold"), f"{done}{left}; wrote {fix.output}")
    for mend in applied:
        screen.line(
            (f"{mend.code}:", "bold green"), f" {mend.why}", (f" (line {mend.line})" if mend.line else "", "dim")
        )
    if applied:
        screen.line()
        for line in template.diff(str(fix.output)):
            screen.line((clip(line, _LONGEST_DIFF_LINE), _DIFF_STYLES.get(line[:1], "dim")), wrap=False)
    if template.example:
        screen.line()
        _show_example(screen, template.example)
    if applied:
        same = count(template.unchanged_prompts, "test conversation")
        screen.field("Proof", f"the result was audited again; {same} kept the same prompt, byte for byte")
    if fix.findings:
        screen.line()
    for finding in fix.findings:
        screen.line((f"{finding.code}:", "bold red" if finding.is_error else "bold yellow"), f" {finding.message}")
        screen.line(finding.fix, indent=2, hang=0)
    if applied:
        screen.line()
        screen.line("To serve it, restart the server with:")
        for name, action in fix.actions.items():
            screen.field(SERVERS[name].title, (action.flags, "bold"), wrap=False)


def _show_example(screen: Screen, example: Example) -> None:
    fault, after = example.fault, str(example.after)
    screen.field("Given", fault.case.description if fault.case else _roles(example))
    if fault.error:
        screen.field("Before", (f"an error: {fault.error}", "red"))
        screen.field("After", (f"…{after[-_LONGEST_CHANGE:]}", "green"))
        return
    start, removed, added = difference(fault.prompt, after)
    for label, prompt, changed, colour in (("Before", fault.prompt, removed, "red"), ("After", after, added, "green")):
        end = start + len(changed)
        earlier, later = prompt[max(start - _CONTEXT, 0) : start], prompt[end : end + _CONTEXT]
        screen.field(label, f"…{earlier}", (clip(changed, _LONGEST_CHANGE), colour), later)


def _roles(example: Example) -> str:
    return "messages of the roles " + ", ".join(message["role"] for message in example.fault.request["messages"])
