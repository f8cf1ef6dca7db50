"""Every call syntax that iqprobe knows. Where two rows fit the same text, the earlier one wins."""

from iqprobe.dialects.rows import Dialect

_KEY_VALUE = "<arg_key>{key}</arg_key><arg_value>{value}</arg_value>"
_FUNCTION = "<function={name}>\n{body}</function>"
_PARAMETER = "<parameter={key}>\n{value}\n</parameter>\n"
_INVOKE = '<invoke name="{name}">\n{body}</invoke>'
_NAMED_PARAMETER = '<parameter name="{key}">{value}</parameter>\n'
_DEEPSEEK_SECTION = "<｜tool▁calls▁begin｜>{calls}<｜tool▁calls▁end｜>"
_IFM_SECTION = "<ifm|tool_calls>\n{calls}\n</ifm|tool_calls>"
_M3 = "]<]minimax[>["


def _markup(name: str, prefix: str, section: str) -> Dialect:
    """DeepSeek's markup and its relatives, which differ only in what each tag's name begins with."""
    return Dialect(name, "tags", f'<{prefix}invoke name="{{name}}">\n{{body}}</{prefix}invoke>',
        f"<{prefix}{section}>\n{{calls}}\n</{prefix}{section}>", (f'<{prefix}invoke name="{{name}}" />',),
        argument=f'<{prefix}parameter name="{{key}}"(( string="{{is_string}}"))>{{value}}</{prefix}parameter>\n',
        families=(name,))  # fmt: skip


_OBJECTS = (
    Dialect("hermes", "object", "<tool_call>\n{body}\n</tool_call>",
        families=("qwen", "hermes", "granite-4", "ernie-4.5", "reka", "trinity")),
    Dialect("jamba", "object", "<tool_calls>{body}</tool_calls>", array=True,
        families=("jamba", "hunyuan-a13b", "apriel")),
    Dialect("minimax-m1", "object", "<tool_calls>\n{body}\n</tool_calls>", families=("minimax-m1",)),
    Dialect("longcat-json", "object", "<longcat_tool_call>{body}</longcat_tool_call>",
        families=("longcat",)),
    Dialect("nemotron-v2", "object", "<TOOLCALL>{body}</TOOLCALL>", array=True,
        tokens=("<SPECIAL_12>",), families=("nemotron-v2",)),
    Dialect("mistral-array", "object", "[TOOL_CALLS]{body}", array=True,
        families=("mistral", "xlam")),
    Dialect("granite-3", "object", "<|tool_call|>{body}", also=("<tool_call>{body}((</tool_call>))",), array=True,
        families=("granite-3", "xlam")),
    Dialect("granite-20b-fc", "object", "<function_call> {body}",
        tokens=("</function_call>",), families=("granite-20b-fc",)),
    Dialect("functools", "object", "functools{body}", array=True,
        families=("phi-4-mini", "firefunction")),
    Dialect("llama-3", "object", "<|python_tag|>{body}", also=("{body}",), arguments_key="parameters",
        families=("llama-3",)),
    Dialect("sarashina", "object", "<|tool_calls|>{body}", also=("{body}",), array=True, python_literals=True,
        families=("sarashina",)),
    Dialect("xlam", "object", "{body}", also=("```json\n{body}\n```",), array=True, weak=True,
        families=("xlam",)),
    Dialect("gigachat-3", "object", "<|function_call|>{body}", also=("function call<|role_sep|>\n{body}",),
        families=("gigachat-3",)),
    Dialect("internlm", "object", "<|action_start|><|plugin|>\n{body}<|action_end|>", arguments_key="parameters",
        families=("internlm",)),
    Dialect("cohere", "object", "<|START_ACTION|>{body}<|END_ACTION|>", array=True,
        name_key="tool_name", arguments_key="parameters", families=("cohere", "command-r7b")),
    Dialect("command-r", "object", "Action:\n```json\n{body}\n```", array=True, weak=True,
        name_key="tool_name", arguments_key="parameters", families=("command-r",)),
    Dialect("inkling", "object", "<|message_model|>{name}<|content_invoke_tool_json|>{body}<|end_message|>",
        also=("<|content_invoke_tool_json|>{body}<|end_message|>",), arguments_key="args",
        tokens=("<|message_model|>",), families=("inkling",), always_thinks=True),
    Dialect("apertus", "object", "<|tools_prefix|>{body}<|tools_suffix|>", array=True, name_key="",
        families=("apertus",)),
    Dialect("dots-json", "object", "<dots_function_call>{body}</dots_function_call>",
        families=("dots",)),
    Dialect("k2-horizon-json", "object", "<ifm|tool_call>{body}</ifm|tool_call>", _IFM_SECTION,
        families=("k2-horizon",)),
    Dialect("lfm2-json", "object", "<|tool_call_start|>{body}<|tool_call_end|>", families=("lfm2",)),
)  # fmt: skip

_HEADERS = (
    Dialect("deepseek-v3", "header",
        "<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}\n```json\n{body}\n```<｜tool▁call▁end｜>", _DEEPSEEK_SECTION,
        ("<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}\n{body}<｜tool▁call▁end｜>",), families=("deepseek-v3",)),
    Dialect("deepseek-v3.1", "header",
        "<｜tool▁call▁begin｜>{name}<｜tool▁sep｜>{body}<｜tool▁call▁end｜>", _DEEPSEEK_SECTION,
        families=("deepseek-v3.1",)),
    Dialect("kimi-k2", "header",
        "<|tool_call_begin|>((functions.)){name}:{index}<|tool_call_argument_begin|>{body}<|tool_call_end|>",
        "<|tool_calls_section_begin|>{calls}<|tool_calls_section_end|>", families=("kimi-k2",)),
    Dialect("mistral", "header", "[TOOL_CALLS]{name}[ARGS]{body}",
        also=("[TOOL_CALLS]{name}(([CALL_ID]{id}))(([ARGS])){body}",), families=("mistral",)),
    Dialect("functionary-v3.1", "header", "<function={name}>{body}</function>", families=("functionary-v3.1",)),
    Dialect("functionary-v3.2", "header", ">>>{name}\n{body}", also=("{name}\n{body}",), weak=True,
        tokens=(">>>all",), prose_prefix="all\n", families=("functionary-v3.2",)),
    Dialect("gpt-oss", "header",
        "<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>{body}((<|call|>))",
        also=("to=functions.{name}((<|channel|>{type}))((<|constrain|>))(({type}))((<|message|>)){body}((<|call|>))",),
        families=("gpt-oss",), always_thinks=True),
    Dialect("plamo-3", "header",
        "<|plamo:begin_tool_request:plamo|><|plamo:begin_tool_name:plamo|>{name}<|plamo:end_tool_name:plamo|>"
        "<|plamo:begin_tool_arguments:plamo|>((<|plamo:constrain|>json))((<|plamo:msg|>)){body}"
        "<|plamo:end_tool_arguments:plamo|><|plamo:end_tool_request:plamo|>",
        "<|plamo:begin_tool_requests:plamo|>{calls}<|plamo:end_tool_requests:plamo|>", families=("plamo-3",)),
    Dialect("solar-open", "header",
        "<|tool_call:begin|>(({id}))<|tool_call:name|>{name}<|tool_call:args|>{body}<|tool_call:end|>",
        "<|tool_calls|>{calls}", families=("solar-open",)),
    Dialect("gemma-4", "header", "<|tool_call>call:{name}{body}<tool_call|>", string_delimiter='<|"|>',
        tokens=("<|tool_response>", "<turn|>"), families=("gemma-4",)),
    Dialect("functiongemma", "header", "<start_function_call>call:{name}{body}<end_function_call>",
        string_delimiter="<escape>", typed_strings=True, tokens=("<start_function_response>",),
        families=("functiongemma",)),
)  # fmt: skip

_TAGS = (
    Dialect("iquest-q1", "tags", "<iquest_tool_call>{name}{body}</iquest_tool_call>", argument=_KEY_VALUE,
        families=("iquest-q1",), always_thinks=True),
    Dialect("qwen3-coder", "tags", _FUNCTION, "<tool_call>\n{calls}\n</tool_call>", argument=_PARAMETER,
        families=("qwen3-coder", "qwen3.5", "nemotron-3", "step-3.5", "step-5", "mimo", "nanbeige")),
    Dialect("seed-oss", "tags", _FUNCTION, "<seed:tool_call>\n{calls}\n</seed:tool_call>", argument=_PARAMETER,
        tokens=("<seed:eos>",), families=("seed-oss",)),
    Dialect("hunyuan-v3", "tags", "<tool_call>{name}<tool_sep>\n{body}</tool_call>",
        "<tool_calls>\n{calls}\n</tool_calls>", argument=_KEY_VALUE + "\n", families=("hunyuan-v3",)),
    Dialect("glm-4.5", "tags", "<tool_call>{name}\n{body}</tool_call>",
        argument="<arg_key>{key}</arg_key>\n<arg_value>{value}</arg_value>\n",
        families=("glm-4.5", "poolside", "ling3")),
    Dialect("glm-4.7", "tags", "<tool_call>{name}{body}</tool_call>", argument=_KEY_VALUE,
        families=("glm-4.7", "poolside", "spark")),
    Dialect("hunyuan-v4", "tags", "<tool_call>{name}{body}</tool_call>", "<tool_calls>\n{calls}\n</tool_calls>",
        argument=_KEY_VALUE, families=("hunyuan-v4",)),
    Dialect("beam", "tags", " to={name}<|channel|>analysis <|constrain|>xml<|message|>{body}<|call|>",
        argument='<rfl:parameter name="{key}">\n{value}\n</rfl:parameter>', other_ends=("<|end|>",),
        families=("beam",), always_thinks=True),
    Dialect("longcat", "tags", "<longcat_tool_call>{name}\n{body}</longcat_tool_call>",
        argument="<longcat_arg_key>{key}</longcat_arg_key>\n<longcat_arg_value>{value}</longcat_arg_value>\n",
        families=("longcat",)),
    Dialect("k2-horizon", "tags", "<ifm|tool_call>{name}\n{body}</ifm|tool_call>", _IFM_SECTION,
        argument="<ifm|arg_key>{key}</ifm|arg_key>\n((<ifm|arg_type>{type}</ifm|arg_type>))\n"
                 "<ifm|arg_value>{value}</ifm|arg_value>\n",
        families=("k2-horizon",)),
    Dialect("minimax-m2", "tags", _INVOKE, "<minimax:tool_call>\n{calls}\n</minimax:tool_call>",
        argument=_NAMED_PARAMETER, tokens=("[e~[",), families=("minimax-m2",), always_thinks=True),
    Dialect("dots", "tags", _INVOKE, "<dots_function_call>\n{calls}\n</dots_function_call>",
        argument=_NAMED_PARAMETER, families=("dots",)),
    _markup("deepseek-v3.2", "｜DSML｜", "function_calls"),
    _markup("deepseek-v4", "｜DSML｜", "tool_calls"),
    _markup("deepseek-v4.1", "｜DSML｜ ", "calls"),
    _markup("gigachat-3.5", "｜GCML｜", "tool_calls"),
    Dialect("step-3", "tags",
        '<｜tool_call_begin｜>((function<｜tool_sep｜>))<steptml:invoke name="{name}">\n{body}</steptml:invoke>'
        "<｜tool_call_end｜>", "<｜tool_calls_begin｜>{calls}<｜tool_calls_end｜>",
        argument='<steptml:parameter name="{key}">{value}</steptml:parameter>\n', families=("step-3",)),
    Dialect("muse-glimmer", "tags", '<atem:invoke name="{name}">\n{body}</atem:invoke>',
        "<atem:function_calls>\n{calls}\n</atem:function_calls>",
        argument='<atem:parameter name="{key}">{value}</atem:parameter>\n',
        families=("muse-glimmer",), always_thinks=True),
    Dialect("minicpm-5", "tags", '<function name="{name}">{body}</function>',
        argument='<param name="{key}">{value}</param>', cdata=True,
        families=("minicpm-5",)),
    Dialect("kimi-k3", "tags", '<|open|>call tool="{name}"(( index="{index}"))<|sep|>{body}<|close|>call<|sep|>',
        "<|open|>tools<|sep|>{calls}<|close|>tools<|sep|>",
        argument='<|open|>argument key="{key}"(( type="{type}"))<|sep|>{value}<|close|>argument<|sep|>',
        entities=True, families=("kimi-k3",), always_thinks=True),
    Dialect("minimax-m3", "tags", f'{_M3}<invoke name="{{name}}">{{body}}{_M3}</invoke>',
        f"{_M3}<tool_call>\n{{calls}}\n{_M3}</tool_call>", argument=f"{_M3}<{{key}}>{{value}}{_M3}</{{key}}>",
        families=("minimax-m3",)),
)  # fmt: skip

_PYTHON = (
    Dialect("pythonic", "python", "{body}", array=True,
        families=("pythonic", "llama-4")),
    Dialect("llama-4", "python", "<|python_start|>{body}((<|python_end|>))", array=True,
        families=("llama-4", "pythonic")),
    Dialect("lfm2", "python", "<|tool_call_start|>{body}<|tool_call_end|>", array=True,
        families=("lfm2",)),
    Dialect("olmo-3", "python", "<function_calls>{body}</function_calls>",
        families=("olmo-3",)),
)  # fmt: skip

DIALECTS: dict[str, Dialect] = {row.name: row for row in (*_OBJECTS, *_HEADERS, *_TAGS, *_PYTHON)}
