"""Fetch a model's chat templates from the Hugging Face Hub, or from the mirror that HF_ENDPOINT names."""

import os
from pathlib import Path, PurePosixPath
from typing import Any

from huggingface_hub import constants, get_session, get_token, hf_hub_url
from huggingface_hub.errors import HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

from iqprobe.core import limits
from iqprobe.core.errors import BadInput, OverLimit, cannot_test
from iqprobe.core.jsontext import json_or_none
from iqprobe.core.paths import as_text, dig
from iqprobe.store.files import decode
from iqprobe.store.masking import mask_url, protect
from iqprobe.templates.source import DEFAULT, ChatTemplate
from iqprobe.templates.sources.fetch_options import FetchOptions
from iqprobe.templates.sources.model_files import (
    CONFIG_FILE,
    JINJA_FILE,
    NAMED_TEMPLATES_FOLDER,
    PROCESSOR_FILE,
    config_of_text,
)

OFFICIAL_HUB = "https://huggingface.co"
_TOOL_TEMPLATE = "tool_use"
_DEFAULT_SECONDS = 30


def load_from_hub(model_id: str, options: FetchOptions) -> ChatTemplate:
    """Jinja files are preferred to the template in the configuration, as in transformers."""
    repository = _Repository(model_id, options.timeout or _DEFAULT_SECONDS)
    config = repository.config(CONFIG_FILE)
    if (default := repository.text(JINJA_FILE)) is not None:
        config["chat_template"] = {DEFAULT: default} | repository.named_templates()
    if not config.get("chat_template"):
        config |= repository.config(PROCESSOR_FILE)
    if not config.get("chat_template") and (named := repository.named_templates()):
        config["chat_template"] = named
    if not config:
        raise BadInput(
            f"{model_id} is neither a file nor a Hugging Face model with a {CONFIG_FILE}",
            "For a GGUF repository, give the downloaded file, or the id of the original model.",
        )
    return ChatTemplate.of_config(config, model_id)


def token_for(endpoint: str) -> str | None:
    """HF_TOKEN is set beside HF_ENDPOINT, so it goes there. The token of `hf auth login` is only for the Hub itself."""
    if token := os.environ.get("HF_TOKEN", "").strip():
        return token
    return get_token() if endpoint == OFFICIAL_HUB and not constants.HF_HUB_DISABLE_IMPLICIT_TOKEN else None


class _Repository:
    """Files are streamed, and not given to `hf_hub_download`, which has no size limit."""

    def __init__(self, model_id: str, timeout: float) -> None:
        self._model_id, self._timeout = model_id, timeout
        self._endpoint = (os.environ.get("HF_ENDPOINT") or OFFICIAL_HUB).rstrip("/")
        token = token_for(self._endpoint)
        protect(token)
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def config(self, name: str) -> dict[str, Any]:
        text = self.text(name)
        return {} if text is None else config_of_text(text, f"{self._model_id}/{name}")

    def text(self, name: str) -> str | None:
        """None if there is no such file."""
        try:
            url = hf_hub_url(self._model_id, name, endpoint=self._endpoint)
        except HFValidationError:
            raise BadInput(f"{self._model_id} is not a valid Hugging Face id") from None
        status, body = self._get(url)
        if status in (200, 404):
            return decode(body, Path(name)) if status == 200 else None
        message = f"{mask_url(url)} answered HTTP {status}"
        if status in (401, 403):
            fix = "Check the id's spelling. For a gated or private model, set HF_TOKEN"
            login = ", or run `hf auth login`." if self._endpoint == OFFICIAL_HUB else "."
            raise cannot_test("AUTH_FAILED", message, fix + login)
        raise cannot_test("UNAVAILABLE", message, "Try again later, or download the file and give its path.")

    def named_templates(self) -> dict[str, str]:
        texts = {name: self.text(f"{NAMED_TEMPLATES_FOLDER}/{name}.jinja") for name in self._template_names()}
        return {name: text for name, text in texts.items() if text is not None}

    def _template_names(self) -> list[str]:
        """A mirror may serve files and no listings. Then only the name that transformers uses for tools is tried."""
        _, body = self._get(f"{self._endpoint}/api/models/{self._model_id}/tree/main/{NAMED_TEMPLATES_FOLDER}")
        listing = json_or_none(body.decode("utf-8", "replace"))
        if not isinstance(listing, list):
            return [_TOOL_TEMPLATE]
        paths = (PurePosixPath(as_text(dig(entry, "path"))) for entry in listing)
        return [path.stem for path in paths if path.suffix == ".jinja"]

    def _get(self, url: str) -> tuple[int, bytes]:
        """The client follows redirects, and drops the token when one leads to another origin."""
        body = bytearray()
        try:
            with get_session().stream("GET", url, headers=self._headers, timeout=self._timeout) as response:
                for piece in response.iter_bytes():
                    body += piece
                    if len(body) > limits.BODY_BYTES:
                        raise OverLimit(f"{mask_url(url)} is larger than {limits.BODY_BYTES >> 20} MiB")
        except OfflineModeIsEnabled:
            raise BadInput("HF_HUB_OFFLINE is set", "Unset it, or give the path of the model's folder.") from None
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            fix = "Check HF_ENDPOINT and the proxy variables, or download the file and give its path."
            raise cannot_test("CONNECT_FAILED", f"{mask_url(url)}: {error}", fix) from None
        return response.status_code, bytes(body)
