"""Every flag and parser that a fix can name exists in the installed server."""

import json
import os
import re
import subprocess

import pytest

from iqprobe.servers.known import SERVERS
from tests.lab import llama_cpp, sglang, vllm
from tests.lab.installation import require
from tests.support.flags import FLAG, flags_in_fixes

pytestmark = [pytest.mark.live, pytest.mark.sample]

_VLLM = """
from vllm.entrypoints.common.cli_args import make_arg_parser
from vllm.reasoning import ReasoningParserManager
from vllm.tool_parsers import ToolParserManager
from vllm.utils.argparse_utils import FlexibleArgumentParser
parser = make_arg_parser(FlexibleArgumentParser())
tool, reasoning = ToolParserManager.list_registered(), ReasoningParserManager.list_registered()
"""
_SGLANG = """
import argparse
import tests.lab.engines.sglang_engine  # stands in for the GPU packages
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.server_args import ServerArgs
ServerArgs.add_cli_args(parser := argparse.ArgumentParser())
tool, reasoning = list(FunctionCallParser.ToolCallParserEnum), list(ReasoningParser.DetectorMap)
"""
_PRINT = "import json; print(json.dumps([list(parser._option_string_actions), tool, reasoning]))"


@pytest.mark.parametrize(
    ("name", "python", "script"),
    [("vllm", vllm.PYTHON, _VLLM), ("sglang", sglang.PYTHON, _SGLANG)],
    ids=["vllm", "sglang"],
)
def test_flags_and_parsers(name, python, script, pytestconfig):
    require(name)
    server = SERVERS[name]
    env = (
        os.environ
        | dict(server.package.env)
        | {"HF_HUB_OFFLINE": "1", "DO_NOT_TRACK": "1", "PYTHONDONTWRITEBYTECODE": ""}
    )
    output = subprocess.check_output([python, "-c", script + _PRINT], env=env, cwd=pytestconfig.rootpath, text=True)
    flags, tool, reasoning = json.loads(output.splitlines()[-1])
    # A parser that comes with a pinned plugin is tested by starting the server with it.
    rows = [row for row in (*server.parsers.values(), *server.family_parsers.values()) if not row.requirements]
    assert flags_in_fixes()[name] - set(flags) == set()
    assert {row.tool for row in rows} - set(tool) == set()
    assert {row.reasoning for row in rows if row.reasoning} - set(reasoning) == set()
    assert server.parser_tokens.keys() - {*tool, *reasoning} == set()


def test_llama_cpp_flags():
    require("llama.cpp")
    usage = subprocess.check_output([llama_cpp.PROGRAM, "--help"], text=True)
    declared = " ".join(re.findall(r"(?m)^-.*", usage))
    assert flags_in_fixes()["llama.cpp"] - set(FLAG.findall(declared)) == set()
