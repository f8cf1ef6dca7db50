"""Code that calls a server's own parsers as its chat route does. It runs in the server's Python, without iqprobe.

Each module has a class `Runner(tokenizer, template, tools)`, with the names of the installed `tool_parsers` and
`reasoning_parsers`, and two methods that take the two parsers' names and a `Generation`: `read_whole` and
`read_stream`. Both yield what a client would get, as ("reasoning", text), ("content", text), and
("call", index, name, arguments). `templates/flags/worker.py` joins those pieces.
"""
