"""mlx-lm."""

from iqprobe.servers.server import Server, Signs


class MlxLm(Server):
    name = "mlx-lm"
    title = "mlx-lm"
    signs = Signs(fingerprint=r"\d+\.\d+\.\d+-.*macOS")
    template_fix = "Restart mlx_lm.server with --chat-template TEXT, giving a template that {need}."
