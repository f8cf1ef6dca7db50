"""What iqprobe can know about a gateway. It passes on the signs of the server behind it, so the two are kept apart."""

from iqprobe.core.finding import Finding
from iqprobe.servers.server import Signs


class Gateway:
    """The defaults describe a gateway that is not recognised."""

    name = ""
    title = "the gateway"
    signs = Signs()
    # The names of the response headers that only it adds begin with one of these.
    header_prefixes: tuple[str, ...] = ()
    # The response header that names the model as the gateway's settings do.
    model_header = ""
    # It chooses among providers whose servers the user can't reach.
    picks_providers = False
    # A sentence that names the settings with which it drops a request's parameters without an error.
    dropping_note = ""

    def known_fault(self, finding: Finding, model: str) -> str:
        """The fix, if the finding and the value of `model_header` show by themselves that the gateway is at fault."""
        return ""

    def usual_fix(self, finding: Finding) -> str:
        """The settings of this gateway that are known to cause the finding, and how to change them."""
        return ""

    def fix(self, finding: Finding, model: str) -> str:
        """What to change, once it is proven that the gateway is at fault."""
        general = f"Check the settings that {self.title} has for this model, and upgrade it."
        change = self.known_fault(finding, model) or self.usual_fix(finding) or general
        return f"{change} Until then, connect to the server directly."

    def doubt(self, finding: Finding) -> str:
        """Why a finding's layer is not certain behind this gateway, and what would tell."""
        opening = f"The request went through {self.title}, which may be the cause."
        if self.picks_providers:
            return f"{opening} To tell, choose another provider of this model, and run the same command again."
        test = "To tell, run `iqprobe doctor` with `--upstream URL`, the URL of the server behind it."
        return " ".join(filter(None, [opening, self.usual_fix(finding), test]))
