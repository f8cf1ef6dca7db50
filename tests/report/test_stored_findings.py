import pytest

from iqprobe.core.finding import Finding, exit_status, problems


@pytest.mark.parametrize("at", [None, (), ("choices", 0, "message"), ("args", '城市 "a".b[0]', 12)])
def test_a_finding_is_read_back_as_it_was_written(at):
    written = Finding("BAD_ARGUMENTS", "no", at, span=(3, 9), request_at=at, level="warning", layer="server", fix="Do.")
    read = Finding.from_dict(written.to_dict())
    assert (read.to_dict(), read.at) == (written.to_dict(), at)


def test_a_code_of_another_version_can_be_shown():
    newer = Finding.from_dict({"code": "FROM_THE_FUTURE", "message": "m", "level": "error", "layer": "template"})
    assert (exit_status([newer]), newer.layer, newer.fix, newer.has_tag("leak")) == (1, "template", "", False)
    assert len(problems([newer, Finding("BAD_ARGUMENTS", "")])) == 2


def test_damaged_fields_fall_back_to_the_catalog():
    read = Finding.from_dict({"code": "BAD_ARGUMENTS", "level": [], "layer": 3, "span": ["a"], "path": '"\\x"'})
    assert (read.level, read.layer, read.span, read.at) == ("error", "model", None, None)
