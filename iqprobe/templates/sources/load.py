"""Load a chat template from whatever SOURCE names."""

import os
import re
from pathlib import Path
from typing import Any

from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.paths import as_dict
from iqprobe.store.files import read_json, read_text
from iqprobe.store.masking import mask_url
from iqprobe.templates.source import DEFAULT, ChatTemplate, named_texts
from iqprobe.templates.sources.fetch_options import FetchOptions
from iqprobe.templates.sources.gguf import MAGIC, read_gguf_config
from iqprobe.templates.sources.model_files import (
    CONFIG_FILE,
    JINJA_FILE,
    NAMED_TEMPLATES_FOLDER,
    PROCESSOR_FILE,
    config_of_text,
)

HUB_PREFIX = "hf:"
_MODEL_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_PART_NUMBER = re.compile(r"(?<=-)\d{5}(?=-of-\d{5}\.gguf$)")
_FILE_ENDING = re.compile(r"\.(jinja2?|j2|json|gguf|txt|tmpl|tpl)$|(chat_template|tokenizer_config)[^/]*$", re.I)


def load_template(source: str, options: FetchOptions | None = None, name: str | None = None) -> ChatTemplate:
    """A file, a model folder, a Hugging Face id or a URL. `name` picks one of several named templates."""
    try:
        template = _load(source, options or FetchOptions())
        return template.only(name) if name else template
    except CannotTest as error:
        error.source = shown_source(source)
        raise


def shown_source(source: str) -> str:
    return mask_url(source) if "://" in source else source


def _load(source: str, options: FetchOptions) -> ChatTemplate:
    path = Path(source)
    if os.path.isdir(source):
        return ChatTemplate.of_config(_folder_config(path), source)
    if os.path.exists(source) or not ("://" in source or _is_model_id(source)):
        return ChatTemplate.of_config(_file_config(path), source)
    if "://" in source:
        from iqprobe.templates.sources.remote import load_from_url

        return load_from_url(source, options)
    from iqprobe.templates.sources.hub import load_from_hub

    if not source.startswith(HUB_PREFIX):
        options.announce(f"There is no file {source}, so it is fetched as a Hugging Face model id.")
    return load_from_hub(source.removeprefix(HUB_PREFIX), options)


def _is_model_id(source: str) -> bool:
    """Text that looks like a mistyped path is not sent to the hub."""
    if source.startswith(HUB_PREFIX):
        return bool(_MODEL_ID.fullmatch(source.removeprefix(HUB_PREFIX)))
    return bool(_MODEL_ID.fullmatch(source)) and not _FILE_ENDING.search(source) and not Path(source).parent.exists()


def _file_config(path: Path) -> dict[str, Any]:
    if _is_gguf(path):
        return read_gguf_config(_first_part(path))
    if path.suffix.lower() == ".gguf" and os.path.exists(path):
        raise BadInput(f"{path} is not a GGUF file", "If it is a Git LFS pointer, run `git lfs pull`.")
    if _MODEL_ID.fullmatch(str(path)) and not _FILE_ENDING.search(str(path)) and not os.path.exists(path):
        raise BadInput(f"{path}: No such file or directory", f"For a Hugging Face model, write {HUB_PREFIX}{path}.")
    config = config_of_text(read_text(path), str(path))
    if path.name in (JINJA_FILE, PROCESSOR_FILE):
        return _token_config(path.parent) | config
    if path.name == CONFIG_FILE and not config.get("chat_template"):
        return _folder_config(path.parent)
    return config


def _first_part(path: Path) -> Path:
    """Of a model that is split into several GGUF files, only the first has the template."""
    first = path.with_name(_PART_NUMBER.sub("00001", path.name))
    if not first.exists():
        raise BadInput(f"{path} is a later part of a split model, which has no template", f"Give {first.name}.")
    return first


def _is_gguf(path: Path) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _optional_json(path: Path) -> dict[str, Any]:
    return as_dict(read_json(path)) if path.is_file() else {}


def _token_config(folder: Path) -> dict[str, Any]:
    return _optional_json(folder / "special_tokens_map.json") | _optional_json(folder / CONFIG_FILE)


def _folder_config(folder: Path) -> dict[str, Any]:
    """Jinja files are preferred to the template in the configuration, as in transformers."""
    config = _token_config(folder)
    files = {DEFAULT: folder / JINJA_FILE} | {
        path.stem: path for path in sorted(folder.glob(f"{NAMED_TEMPLATES_FOLDER}/*.jinja"))
    }
    texts = (
        {name: read_text(path) for name, path in files.items() if path.is_file()}
        or named_texts(config.get("chat_template"))
        or named_texts(_optional_json(folder / PROCESSOR_FILE).get("chat_template"))
    )
    if texts:
        return config | {"chat_template": texts}
    # Each quantisation has the same template.
    if models := sorted(path for path in folder.glob("*.gguf") if "mmproj" not in path.name):
        return _file_config(models[0])
    raise BadInput(
        f"{folder} has no {JINJA_FILE}, no template in {CONFIG_FILE} or {PROCESSOR_FILE}, and no GGUF file",
        "Name a model's folder, or the template files themselves.",
    )
