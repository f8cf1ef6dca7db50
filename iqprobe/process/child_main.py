"""What runs in the child: it loads a script, then answers each message with the script's handler.

Any Python may run this file, so it imports only the standard library. Messages are pickles on stdin and stdout.
"""

import importlib.util
import math
import os
import pickle
import signal
import sys

PICKLE_PROTOCOL = 4  # every Python 3 in use reads it


def main() -> None:
    messages, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not end up among the answers

    def answer(value: object) -> None:
        answers.write(pickle.dumps(value, PICKLE_PROTOCOL))
        answers.flush()

    script, sys.path[:1] = sys.argv[1], sys.argv[2:]
    try:
        spec = importlib.util.spec_from_file_location("child_script", script)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        handle = module.make_handler(*pickle.load(messages))
    except Exception as error:
        return answer(f"{type(error).__name__}: {error}")
    answer(None)

    # The parent kills a child that is late. If the parent is gone, the alarm does. Windows has no alarm.
    set_alarm = getattr(signal, "alarm", lambda seconds: 0)
    while True:  # until the end of stdin raises
        seconds, message = pickle.load(messages)
        set_alarm(2 * math.ceil(seconds) + 1)
        answer(handle(message))
        set_alarm(0)


if __name__ == "__main__":
    main()
