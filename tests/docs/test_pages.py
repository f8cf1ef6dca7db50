import os
import re

import pytest

from iqprobe.cli.root import COMMANDS
from iqprobe.core import limits
from iqprobe.core.catalog import CATALOG
from scripts import generate_docs
from tests.docs.pages import PAGES, ROOT, read


@pytest.mark.parametrize("name", generate_docs.PAGES)
def test_a_generated_page_is_fresh(name):
    assert read(f"docs/{name}") == generate_docs.PAGES[name](), "run python -m scripts.generate_docs"


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", read(page))]
    assert len(links) > 50
    for page, target, anchor in links:
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists() and (not anchor or anchor in anchors(path)), (page, target, anchor)


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if page.startswith("docs/") and f"({page})" not in read("README.md")] == []


def test_the_stated_limits_are_the_real_ones():
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]+)( MiB)? \|", read("docs/limits.md"), re.M)
    stated = {name: int(number.replace(",", "")) << (20 if unit else 0) for name, number, unit in rows}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}


def test_the_pages_name_no_code_or_setting_that_does_not_exist():
    files = [*ROOT.glob("iqprobe/**/*.py"), *ROOT.glob("tests/lab/*.py")]
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    named = {word for page in PAGES for word in re.findall(r"`([A-Z]+(?:_[A-Z]+)+)`", read(page))}
    read_by_others = {
        "ANTHROPIC_API_KEY",
        "GITHUB_STEP_SUMMARY",
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "ALL_PROXY",
        "NO_PROXY",
        "QUERY_NAME",
    }
    assert {word for word in named - set(CATALOG) - read_by_others if word not in source} == set()


def test_help_keeps_the_checklist_together(cli):
    panel = cli("--help").out.partition("The checklist")[2].partition("Templates and tools")[0]
    assert re.findall(r"^\S ([a-z-]+)", panel, re.M) == ["ping", "tool-probe", "diff", "parse-check", "rerun"]


@pytest.mark.parametrize("words", [words for words, _ in generate_docs.commands()])
def test_each_commands_help_has_an_example(cli, words):
    assert f"Example: iqprobe {words}" in cli(*words.split(), "--help").out


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("", list(COMMANDS)), ("do", ["doctor"]), ("template a", ["audit", "align"]), ("ping --base", ["--base-url"])],
)
def test_shell_completion(spawn, typed, offered):
    asked = {"_IQPROBE_COMPLETE": "complete_bash", "COMP_WORDS": f"iqprobe {typed}"}
    process = spawn(env=os.environ | asked | {"COMP_CWORD": str(typed.count(" ") + 1)})
    assert process.communicate(timeout=60)[0].decode().split() == offered
