"""The real LiteLLM gateway, in front of the lab's servers."""

import contextlib
import json
import secrets
import tempfile

from tests.lab.installation import LAB, require
from tests.lab.process import listening

KEY = "sk-" + secrets.token_hex(32)  # what a client must send
# Without these it fetches tables from the internet as it starts.
_LOCAL = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
_ENV = {f"LITELLM_LOCAL_{name}": "True" for name in _LOCAL} | {"LITELLM_MASTER_KEY": KEY}


@contextlib.contextmanager
def serve(models):
    """Yield the base URL. `models` gives the `litellm_params` for each model's name."""
    require("litellm")
    listed = [{"model_name": name, "litellm_params": {"api_key": "none"} | params} for name, params in models.items()]
    settings = {"model_list": listed, "litellm_settings": {"telemetry": False}, "router_settings": {"num_retries": 0}}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
        json.dump(settings, config)
        config.flush()
        with listening([LAB / "litellm/bin/litellm", "--config", config.name], _ENV, "/health/liveliness") as root:
            yield root + "/v1"
