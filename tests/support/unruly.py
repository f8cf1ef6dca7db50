"""A judge that misbehaves as the request says. It has its own module so that a child process can import it."""

import os
import time

from iqprobe.checks.judge import judge


def unruly_judge(exchange, rules):
    mood = exchange.request["user"]
    if mood == "raise":
        raise KeyError("a bug")
    if mood == "die":
        os._exit(3)
    while mood == "wait" and not os.path.exists("go-on"):
        time.sleep(0.01)
    return judge(exchange, rules)
