"""Chat templates written for these tests."""

import json

CHAT = """\
{%- set ns = namespace(last=-1) %}
{%- for m in messages %}{% if m.role == 'user' %}{% set ns.last = loop.index0 %}{% endif %}{% endfor %}
{%- if tools %}
    {{- '<|open|>tools\\nCall them as <tool_call>…</tool_call>.\\n' }}
    {%- for t in tools %}{{ t.function | tojson }}{{ '\\n' }}{% endfor %}{{ '<|end|>\\n' }}
{%- endif %}
{%- for m in messages %}
    {%- if m.role == 'assistant' %}
        {{- '<|open|>assistant\\n' }}
        {%- if m.reasoning_content and (keep_thoughts or loop.index0 > ns.last) %}
            {{- '<think>' ~ m.reasoning_content ~ '</think>' }}
        {%- endif %}
        {{- m.content or '' }}
        {%- for c in m.tool_calls or [] %}CALL{% endfor %}
        {{- '<|end|>\\n' }}
    {%- elif m.role == 'tool' %}
        {{- '<|open|>user\\n<reply>' ~ m.content ~ '</reply><|end|>\\n' }}
    {%- else %}
        {{- '<|open|>' ~ m.role ~ '\\n' ~ m.content ~ '<|end|>\\n' }}
    {%- endif %}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- '<|open|>assistant\\n' ~ ('<think>' if enable_thinking | default(true) else '<think></think>') }}
{%- endif %}"""

ARGUMENTS = "(c.function.arguments if c.function.arguments is string else c.function.arguments | tojson)"
JSON_CALL = '<tool_call>{"name": "{{ c.function.name }}", "arguments": {{ ' + ARGUMENTS + " }}}</tool_call>"
EACH = "{% for k, v in c.function.arguments.items() %}"
RAW = "{{ v if v is string else v | tojson }}"
TAG_CALL = (
    "<tool_call>{{ c.function.name }}" + EACH + "<arg_key>{{ k }}</arg_key><arg_value>" + RAW + "</arg_value>"
    "{% endfor %}</tool_call>"
)
ENDLESS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"

SCHEMA = {"type": "object", "properties": {"title": {"type": "string"}, "copies": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "order", "description": "Order a book.", "parameters": SCHEMA}}]
ORDER = {"title": "1984", "copies": 2}


def template(*edits, call=JSON_CALL):
    text = CHAT.replace("CALL", call)
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def request(arguments=ORDER, **fields):
    call = {"id": "a1", "type": "function", "function": {"name": "order", "arguments": json.dumps(arguments)}}
    messages = [
        {"role": "system", "content": "You run a bookshop."},
        {"role": "user", "content": "请订两本书"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a1", "content": "On its way."},
    ]
    return {"messages": messages, "tools": TOOLS, **fields}


def strict_template():
    """It takes one system message, at the start, and no two user messages in a row."""
    checks = """\
{%- for m in messages %}
    {%- if m.role == 'developer' or (m.role == 'system' and not loop.first) %}
        {{- raise_exception('A system message must come first.') }}
    {%- elif m.role == 'user' and not loop.first and messages[loop.index0 - 1].role == 'user' %}
        {{- raise_exception('Roles must alternate.') }}
    {%- endif %}
{%- endfor %}
"""
    return checks + template()
