"""OpenRouter as a gateway. It is in the list of servers too, since it hides the providers' own servers."""

from iqprobe.servers import openrouter
from iqprobe.servers.gateways.gateway import Gateway


class OpenRouter(Gateway):
    name = openrouter.OpenRouter.name
    title = openrouter.OpenRouter.title
    signs = openrouter.OpenRouter.signs
    picks_providers = True
