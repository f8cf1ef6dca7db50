"""The list of gateways, and how to tell which of them a reply came through."""

from collections.abc import Mapping
from typing import Any

from iqprobe.core.result import SeenGateway
from iqprobe.servers.gateways import (
    bifrost,
    cloudflare,
    envoy,
    helicone,
    kong,
    litellm,
    new_api,
    openrouter,
    portkey,
    vercel,
)
from iqprobe.servers.gateways.gateway import Gateway
from iqprobe.servers.recognition import at_host, showing_in

# Those that users run come first, since they pass on the signs of a hosted gateway behind them.
GATEWAYS: dict[str, Gateway] = {
    gateway.name: gateway
    for gateway in (
        litellm.LiteLlm(),
        new_api.NewApi(),
        bifrost.Bifrost(),
        kong.Kong(),
        envoy.Envoy(),
        portkey.Portkey(),
        helicone.Helicone(),
        cloudflare.Cloudflare(),
        vercel.Vercel(),
        openrouter.OpenRouter(),
    )
}
_UNRECOGNISED = Gateway()
_HEADER_PREFIXES = tuple(prefix for gateway in GATEWAYS.values() for prefix in gateway.header_prefixes)


def gateway_named(name: str | None) -> Gateway:
    return GATEWAYS.get(name or "", _UNRECOGNISED)


def recognise_gateway(document: Any, headers: Mapping[str, str], url: str | None = None) -> SeenGateway | None:
    """The gateway that a reply or a model list came through, if it shows."""
    gateways = GATEWAYS.values()
    gateway = at_host(gateways, url) or _by_headers(headers) or showing_in(gateways, document, headers)
    return SeenGateway(gateway.name, headers.get(gateway.model_header, "")) if gateway else None


def _by_headers(headers: Mapping[str, str]) -> Gateway | None:
    added = [name for name in headers if name.startswith(_HEADER_PREFIXES)]
    matches = (gateway for gateway in GATEWAYS.values() for name in added if name.startswith(gateway.header_prefixes))
    return next(matches, None)
