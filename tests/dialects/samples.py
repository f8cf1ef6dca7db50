"""One call in each dialect, typed as the model writes it, and never produced by iqprobe's writer.

The writer shares a row with its reader, so only a sample from elsewhere can show that a marker is wrong. Each is
the call `book(room="Attic", nights=2)`.
"""

SAMPLES = {
    # The name is inside the JSON.
    "hermes": '<tool_call>\n{"name": "book", "arguments": {"room": "Attic", "nights": 2}}\n</tool_call>',
    "jamba": '<tool_calls>[{"name": "book", "arguments": {"room": "Attic", "nights": 2}}]</tool_calls>',
    "minimax-m1": '<tool_calls>\n{"name": "book", "arguments": {"room": "Attic", "nights": 2}}\n</tool_calls>',
    "longcat-json": '<longcat_tool_call>\n{"name": "book", "arguments": {"room": "Attic", "nights": 2}}\n'
    "</longcat_tool_call>",
    "nemotron-v2": '<TOOLCALL>[{"name": "book", "arguments": {"room": "Attic", "nights": 2}}]</TOOLCALL><SPECIAL_12>',
    "mistral-array": '[TOOL_CALLS][{"name": "book", "arguments": {"room": "Attic", "nights": 2}, "id": "a1b2c3d4e"}]',
    "granite-3": '<|tool_call|>[{"name": "book", "arguments": {"room": "Attic", "nights": 2}}]',
    "granite-20b-fc": '<function_call> {"name": "book", "arguments": {"room": "Attic", "nights": 2}}',
    "functools": 'functools[{"name": "book", "arguments": {"room": "Attic", "nights": 2}}]',
    "llama-3": '<|python_tag|>{"name": "book", "parameters": {"room": "Attic", "nights": 2}}',
    "sarashina": "<|tool_calls|>[{'name': 'book', 'arguments': {'room': 'Attic', 'nights': 2}}]",
    "xlam": '[{"name": "book", "arguments": {"room": "Attic", "nights": 2}}]',
    "gigachat-3": '<|function_call|>{"name": "book", "arguments": {"room": "Attic", "nights": 2}}',
    "internlm": '<|action_start|><|plugin|>\n{"name": "book", "parameters": {"room": "Attic", "nights": 2}}'
    "<|action_end|>",
    "cohere": '<|START_ACTION|>[\n    {"tool_call_id": "0", "tool_name": "book", '
    '"parameters": {"room": "Attic", "nights": 2}}\n]<|END_ACTION|>',
    "command-r": 'Action:\n```json\n[\n    {\n        "tool_name": "book",\n'
    '        "parameters": {"room": "Attic", "nights": 2}\n    }\n]\n```',
    "inkling": '<|message_model|>book<|content_invoke_tool_json|>{"name":"book","args":{"room":"Attic","nights":2}}'
    "<|end_message|>",
    "apertus": '<|tools_prefix|>[{"book": {"room": "Attic", "nights": 2}}]<|tools_suffix|>',
    "dots-json": '<dots_function_call>{"name": "book", "arguments": {"room": "Attic", "nights": 2}}'
    "</dots_function_call>",
    "k2-horizon-json": '<ifm|tool_calls>\n<ifm|tool_call>{"name": "book", "arguments": {"room": "Attic", "nights": 2}}'
    "</ifm|tool_call>\n</ifm|tool_calls>",
    "lfm2-json": '<|tool_call_start|>{"name": "book", "arguments": {"room": "Attic", "nights": 2}}<|tool_call_end|>',
    # A header, then the arguments.
    "deepseek-v3": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>book\n"
    '```json\n{"room": "Attic", "nights": 2}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>',
    "deepseek-v3.1": '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>book<｜tool▁sep｜>{"room": "Attic", "nights": 2}'
    "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "kimi-k2": "<|tool_calls_section_begin|><|tool_call_begin|>functions.book:0<|tool_call_argument_begin|>"
    '{"room": "Attic", "nights": 2}<|tool_call_end|><|tool_calls_section_end|>',
    "mistral": '[TOOL_CALLS]book[ARGS]{"room": "Attic", "nights": 2}',
    "functionary-v3.1": '<function=book>{"room": "Attic", "nights": 2}</function>',
    "functionary-v3.2": '>>>book\n{"room": "Attic", "nights": 2}',
    "gpt-oss": '<|channel|>commentary to=functions.book <|constrain|>json<|message|>{"room":"Attic","nights":2}'
    "<|call|>",
    "plamo-3": "<|plamo:begin_tool_requests:plamo|><|plamo:begin_tool_request:plamo|>"
    "<|plamo:begin_tool_name:plamo|>book<|plamo:end_tool_name:plamo|><|plamo:begin_tool_arguments:plamo|>"
    '<|plamo:constrain|>json<|plamo:msg|>{"room": "Attic", "nights": 2}<|plamo:end_tool_arguments:plamo|>'
    "<|plamo:end_tool_request:plamo|><|plamo:end_tool_requests:plamo|>",
    "solar-open": "<|tool_calls|><|tool_call:begin|>k3v9x0q2mz<|tool_call:name|>book"
    '<|tool_call:args|>{"room": "Attic", "nights": 2}<|tool_call:end|>',
    "gemma-4": '<|tool_call>call:book{room:<|"|>Attic<|"|>,nights:2}<tool_call|><|tool_response>',
    "functiongemma": "<start_function_call>call:book{room:<escape>Attic<escape>,nights:<escape>2<escape>}"
    "<end_function_call><start_function_response>",
    # A tag for each argument.
    "iquest-q1": "<iquest_tool_call>book<arg_key>room</arg_key><arg_value>Attic</arg_value>"
    "<arg_key>nights</arg_key><arg_value>2</arg_value></iquest_tool_call>",
    "qwen3-coder": "<tool_call>\n<function=book>\n<parameter=room>\nAttic\n</parameter>\n"
    "<parameter=nights>\n2\n</parameter>\n</function>\n</tool_call>",
    "seed-oss": "<seed:tool_call>\n<function=book>\n<parameter=room>Attic</parameter>\n"
    "<parameter=nights>2</parameter>\n</function>\n</seed:tool_call><seed:eos>",
    "hunyuan-v3": "<tool_calls>\n<tool_call>book<tool_sep>\n<arg_key>room</arg_key>\n<arg_value>Attic</arg_value>\n"
    "<arg_key>nights</arg_key>\n<arg_value>2</arg_value>\n</tool_call>\n</tool_calls>",
    "glm-4.5": "<tool_call>book\n<arg_key>room</arg_key>\n<arg_value>Attic</arg_value>\n"
    "<arg_key>nights</arg_key>\n<arg_value>2</arg_value>\n</tool_call>",
    "glm-4.7": "<tool_call>book<arg_key>room</arg_key><arg_value>Attic</arg_value>"
    "<arg_key>nights</arg_key><arg_value>2</arg_value></tool_call>",
    "hunyuan-v4": "<tool_calls><tool_call>book<arg_key>room</arg_key><arg_value>Attic</arg_value>"
    "<arg_key>nights</arg_key><arg_value>2</arg_value></tool_call></tool_calls>",
    "beam": ' to=book<|channel|>analysis <|constrain|>xml<|message|><rfl:parameter name="room">\nAttic\n'
    '</rfl:parameter><rfl:parameter name="nights">\n2\n</rfl:parameter><|call|>',
    "longcat": "<longcat_tool_call>book\n<longcat_arg_key>room</longcat_arg_key>\n"
    "<longcat_arg_value>Attic</longcat_arg_value>\n<longcat_arg_key>nights</longcat_arg_key>\n"
    "<longcat_arg_value>2</longcat_arg_value>\n</longcat_tool_call>",
    "k2-horizon": "<ifm|tool_calls>\n<ifm|tool_call>book\n<ifm|arg_key>room</ifm|arg_key>\n"
    "<ifm|arg_type>string</ifm|arg_type>\n<ifm|arg_value>Attic</ifm|arg_value>\n<ifm|arg_key>nights</ifm|arg_key>\n"
    "<ifm|arg_value>2</ifm|arg_value>\n</ifm|tool_call>\n</ifm|tool_calls>",
    "minimax-m2": '<minimax:tool_call>\n<invoke name="book">\n<parameter name="room">Attic</parameter>\n'
    '<parameter name="nights">2</parameter>\n</invoke>\n</minimax:tool_call>[e~[',
    "dots": '<dots_function_call>\n<invoke name="book">\n<parameter name="room">Attic</parameter>\n'
    '<parameter name="nights">2</parameter>\n</invoke>\n</dots_function_call>',
    "deepseek-v3.2": '<｜DSML｜function_calls>\n<｜DSML｜invoke name="book">\n'
    '<｜DSML｜parameter name="room" string="true">Attic</｜DSML｜parameter>\n'
    '<｜DSML｜parameter name="nights" string="false">2</｜DSML｜parameter>\n'
    "</｜DSML｜invoke>\n</｜DSML｜function_calls>",
    "deepseek-v4": '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="book">\n'
    '<｜DSML｜parameter name="room" string="true">Attic</｜DSML｜parameter>\n'
    '<｜DSML｜parameter name="nights" string="false">2</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>',
    "deepseek-v4.1": '<｜DSML｜ calls>\n<｜DSML｜ invoke name="book">\n'
    '<｜DSML｜ parameter name="room" string="true">Attic</｜DSML｜ parameter>\n'
    '<｜DSML｜ parameter name="nights" string="false">2</｜DSML｜ parameter>\n</｜DSML｜ invoke>\n</｜DSML｜ calls>',
    "gigachat-3.5": '<｜GCML｜tool_calls>\n<｜GCML｜invoke name="book">\n'
    '<｜GCML｜parameter name="room" string="true">Attic</｜GCML｜parameter>\n'
    '<｜GCML｜parameter name="nights" string="false">2</｜GCML｜parameter>\n</｜GCML｜invoke>\n</｜GCML｜tool_calls>',
    "step-3": '<｜tool_calls_begin｜><｜tool_call_begin｜>function<｜tool_sep｜><steptml:invoke name="book">\n'
    '<steptml:parameter name="room">Attic</steptml:parameter>\n<steptml:parameter name="nights">2</steptml:parameter>\n'
    "</steptml:invoke><｜tool_call_end｜><｜tool_calls_end｜>",
    "muse-glimmer": '<atem:function_calls>\n<atem:invoke name="book">\n'
    '<atem:parameter name="room">Attic</atem:parameter>\n<atem:parameter name="nights">2</atem:parameter>\n'
    "</atem:invoke>\n</atem:function_calls>",
    "minicpm-5": '<function name="book"><param name="room"><![CDATA[Attic]]></param><param name="nights">2</param>'
    "</function>",
    "kimi-k3": '<|open|>tools<|sep|><|open|>call tool="book" index="1"<|sep|>'
    '<|open|>argument key="room" type="string"<|sep|>Attic<|close|>argument<|sep|>'
    '<|open|>argument key="nights" type="number"<|sep|>2<|close|>argument<|sep|>'
    "<|close|>call<|sep|><|close|>tools<|sep|>",
    "minimax-m3": ']<]minimax[>[<tool_call>\n]<]minimax[>[<invoke name="book">'
    "]<]minimax[>[<room>Attic]<]minimax[>[</room>]<]minimax[>[<nights>2]<]minimax[>[</nights>"
    "]<]minimax[>[</invoke>\n]<]minimax[>[</tool_call>",
    # Python calls.
    "pythonic": '[book(room="Attic", nights=2)]',
    "llama-4": '<|python_start|>[book(room="Attic", nights=2)]<|python_end|>',
    "lfm2": "<|tool_call_start|>[book(room='Attic', nights=2)]<|tool_call_end|>",
    "olmo-3": '<function_calls>book(room="Attic", nights=2)</function_calls>',
}

OTHER_SPELLINGS = [
    ("granite-3", '<tool_call>[{"name": "book", "arguments": {"room": "Attic", "nights": 2}}]'),
    ("llama-3", '{"name": "book", "parameters": {"room": "Attic", "nights": 2}}'),
    ("sarashina", "[{'name': 'book', 'arguments': {'room': 'Attic', 'nights': 2}}]"),
    ("gigachat-3", 'function call<|role_sep|>\n{"name": "book", "arguments": {"room": "Attic", "nights": 2}}'),
    ("inkling", '<|content_invoke_tool_json|>{"name":"book","args":{"room":"Attic","nights":2}}<|end_message|>'),
    ("mistral", '[TOOL_CALLS]book[CALL_ID]a1b2c3d4e[ARGS]{"room": "Attic", "nights": 2}'),
    ("functionary-v3.2", 'book\n{"room": "Attic", "nights": 2}'),
    ("gpt-oss", 'to=functions.book<|channel|>commentary json<|message|>{"room": "Attic", "nights": 2}<|call|>'),
]
