"""What a template's source says about where the model is."""

from pathlib import Path
from typing import NamedTuple

from iqprobe.core.errors import BadInput
from iqprobe.core.paths import as_dict
from iqprobe.store.files import read_json
from iqprobe.templates.sources.model_files import CONFIG_FILE, JINJA_FILE

UNKNOWN_MODEL = "MODEL"
_MODEL_CONFIG, _TOKENIZER = "config.json", "tokenizer.json"


class ModelLocation(NamedTuple):
    source: str
    model: str = UNKNOWN_MODEL  # the path or id that the server is given
    folder: Path | None = None  # the folder of the source, if it is on this machine
    template_file: str | None = None  # a template that the server would not find by itself

    @property
    def name(self) -> str:
        """What may name the model. A path such as "." does so only in its absolute form."""
        return str(Path(self.source).absolute()) if self.folder else self.source

    @property
    def tokenizer_folder(self) -> Path | None:
        return self.folder if self.folder and (self.folder / _TOKENIZER).is_file() else None

    @property
    def has_own_code(self) -> bool:
        return self.folder is not None and any(_names_code(self.folder / name) for name in (_MODEL_CONFIG, CONFIG_FILE))


def locate_model(source: str) -> ModelLocation:
    """`source` is that of a loaded template: a path, a URL, or else a Hugging Face id."""
    if "://" in source:
        return ModelLocation(source)
    path = Path(source)
    if path.is_dir():
        return ModelLocation(source, source, path)
    if not path.exists():
        return ModelLocation(source, source)
    if path.suffix.lower() == ".gguf":
        return ModelLocation(source, source, path.parent)
    is_in_model_folder = (path.parent / _MODEL_CONFIG).is_file()
    is_found_by_server = path.suffix == ".json" or (is_in_model_folder and path.name == JINJA_FILE)
    model = str(path.parent) if is_in_model_folder else UNKNOWN_MODEL
    return ModelLocation(source, model, path.parent, None if is_found_by_server else source)


def _names_code(config: Path) -> bool:
    try:
        return config.is_file() and "auto_map" in as_dict(read_json(config))
    except BadInput:  # the server reports a broken file better than a note here could
        return False
