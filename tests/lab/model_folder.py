"""A model folder without weights, and a server that runs on one."""

import contextlib
import json
import os
import shlex
import tempfile
from pathlib import Path

from iqprobe.core.errors import CannotTest
from iqprobe.templates.source import DEFAULT
from iqprobe.templates.sources.load import HUB_PREFIX, load_template
from tests.lab import llama_cpp
from tests.lab.families import FAMILIES, VOCABULARY_SIZE
from tests.lab.installation import GRANITE_FOLDER, LAB, Unavailable, require
from tests.lab.process import listening
from tests.lab.profiles import GRANITE, Profile

_PROJECT = Path(__file__).parents[2]
_GIVEN_TEMPLATES = Path(os.environ.get("IQPROBE_LAB_TEMPLATES", LAB / "templates")).absolute()
_CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "vocab_size": VOCABULARY_SIZE,
    "max_position_embeddings": 131072,
    "dtype": "bfloat16",
    "transformers_version": "5.0.0",
}


def template_path(model):
    """Where the model's real template is, or will be once it is fetched."""
    if model == GRANITE:
        return GRANITE_FOLDER / "chat_template.jinja"
    given = _GIVEN_TEMPLATES / f"{FAMILIES[model].template}.jinja"
    return given if given.exists() else LAB / "templates" / given.name


def template_text(model):
    path = template_path(model)
    if not path.exists():
        hub_id = FAMILIES[model].hub_id
        try:
            text = load_template(HUB_PREFIX + hub_id).texts[DEFAULT]
        except CannotTest as error:
            raise Unavailable(
                f"the template of {hub_id} could not be fetched; set IQPROBE_LAB_TEMPLATES to a folder with {path.name}"
            ) from error
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return path.read_text(encoding="utf-8")


def _add_tokens(tokenizer, family):
    """Give Granite's unused tokens the family's markers."""
    unused = (token for token in tokenizer["added_tokens"] if "unused" in token["content"])
    special = [family.end, *family.special.split()]
    for text, token in zip(special + family.added.split(), unused, strict=False):
        tokenizer["model"]["vocab"].pop(token["content"], None)
        tokenizer["model"]["vocab"][text] = token["id"]
        token.update(content=text, special=text in special)


def write_folder(folder, model):
    """Granite's own files, or its vocabulary with a family's tokens and template."""
    require("llama.cpp")
    tokenizer, end = json.loads((GRANITE_FOLDER / "tokenizer.json").read_bytes()), "<|end_of_text|>"
    if model != GRANITE:
        _add_tokens(tokenizer, FAMILIES[model])
        end = FAMILIES[model].end
    end_id = next(token["id"] for token in tokenizer["added_tokens"] if token["content"] == end)
    files = {
        "chat_template.jinja": template_text(model),
        "config.json": json.dumps(_CONFIG | {"eos_token_id": end_id}),
        "tokenizer.json": json.dumps(tokenizer),
        "tokenizer_config.json": json.dumps({"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": end}),
    }
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


@contextlib.contextmanager
def serve_folder(profile, command, env):
    """Yield the base URL of the server that `command(folder)` starts, with an engine from tests/lab/engines."""
    for family in FAMILIES:
        if str(template_path(family)) in profile.flags:
            template_text(family)
    with contextlib.ExitStack() as stack:
        folder = write_folder(Path(stack.enter_context(tempfile.TemporaryDirectory())), profile.model)
        (folder / "chat_template.jinja").write_text(profile.edited(template_text(profile.model)), encoding="utf-8")
        model = profile.model
        if model == GRANITE:
            model = stack.enter_context(llama_cpp.serve(Profile())).removesuffix("/v1")
        env = {**env, **profile.env, "LAB_MODEL": model, "LAB_THOUGHT": str(profile.thought), "TMPDIR": str(folder)}
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_PROJECT), env.get("PYTHONPATH")]))
        flags = ["--served-model-name", "lab", *shlex.split(profile.flags)]
        yield stack.enter_context(listening([*command(folder), *flags], env)) + "/v1"
