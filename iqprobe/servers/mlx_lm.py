"""mlx-lm."""

from iqprobe.servers.server import Server, Signs


class MlxLm(Server):
    name = "mlx-lm"
    title = "mlx-lm"
    signs = Signs(fingerprint=r"\d+\.\d+\.\d+-.*macOS")
    template_fix = "Restart mlx_lm.server with a template that {need}, and give its text with --chat-template."
