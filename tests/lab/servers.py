"""Real model servers on loopback, healthy or with one known fault. Run setup.sh first.

python -m tests.lab.servers [PROFILE [FLAG...] | ollama] lists the profiles, or serves one until interrupted.
"""

import contextlib
import shlex
import signal
import sys

from tests.lab import llama_cpp, ollama, sglang, vllm

_SERVERS = {"llama.cpp": llama_cpp, "vllm": vllm, "sglang": sglang}
ALL_PROFILES = llama_cpp.PROFILES | {
    f"{profile.server}/{name}": profile for server in (vllm, sglang) for name, profile in server.PROFILES.items()
}


def serve(profile):
    """A context manager that gives the base URL. It takes a Profile, or a name such as `healthy` or `vllm/qwen3`."""
    if isinstance(profile, str):
        profile = ALL_PROFILES[profile]
    return _SERVERS[profile.server].serve(profile)


def main(name=None, *flags):
    if name is None:
        for known, profile in ALL_PROFILES.items():
            print(f"{known:34} {profile.layer or '-':9} {profile.cause or '-'}")
        return
    if name == "ollama":
        server = ollama.serve()
    else:
        profile = ALL_PROFILES[name]
        server = serve(profile._replace(flags=f"{profile.flags} {shlex.join(flags)}"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), server as url:
        print(url, flush=True)
        signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
