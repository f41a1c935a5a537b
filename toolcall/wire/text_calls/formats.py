"""The built-in formats, as their makers' chat templates write them. Entries with one name are variants of a format.

Where several start alike, the first that fits is used.
"""

from dataclasses import replace

from .format import TextFormat

HERMES = TextFormat("hermes", "<tool_call> {json_calls} </tool_call>")

_QWEN = TextFormat(
    "qwen-xml",
    "<tool_call> <function={name}> {parameters} </function> </tool_call>",
    parameter="<parameter={key}>\n{value}\n</parameter>",
)

_GLM = TextFormat(
    "glm",
    "<tool_call>{name} {parameters} </tool_call>",
    parameter="<arg_key>{key}</arg_key> <arg_value>{value}</arg_value>",
)

_LLAMA_ENDS = ("<|eom_id|>", "<|eot_id|>")

_DEEPSEEK_SECTION = ("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>")

_DSML = TextFormat(
    "deepseek-dsml",
    '<｜DSML｜ invoke name="{name}"> {parameters} </｜DSML｜ invoke>',
    parameter='<｜DSML｜ parameter name="{key}" string="{type}">{value}</｜DSML｜parameter>',
    string_type="true",
)

_KIMI_K2 = TextFormat(
    "kimi-k2",
    "<|tool_call_begin|> functions.{name}:{id} <|tool_call_argument_begin|> {arguments} <|tool_call_end|>",
    section=("<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"),
    # Its template writes an earlier call's id, and not its name.
    call_id="functions.{name}:{id}",
)

_KIMI_K3 = TextFormat(
    "kimi-k3",
    '<|open|>call tool="{name}"{ignored}<|sep|> {parameters} <|close|>call<|sep|>',
    section=("<|open|>tools<|sep|>", "<|close|>tools<|sep|>"),
    parameter='<|open|>argument key="{key}" type="{type}"<|sep|>{value}<|close|>argument<|sep|>',
    framing=("<|open|>response<|sep|>", "<|close|>response<|sep|>", "<|close|>message<|sep|>"),
)

_M3 = "]<]minimax[>["

# A call's recipient stands before or after its channel. Only the model's built-in tools are outside `functions`.
_HARMONY_HEADERS = (
    "to=functions.",
    "<|start|>assistant to=functions.",
    "<|start|>assistant to=",
    "<|channel|>commentary to=functions.",
    "<|channel|>commentary to=",
    "<|channel|>analysis to=functions.",
    "<|channel|>analysis to=",
)
_HARMONY_FRAMING = (
    "<|start|>assistant",
    "<|channel|>final{ignored}<|message|>",
    "<|channel|>commentary <|message|>",
    "<|end|>",
    "<|call|>",
    "<|return|>",
)

FORMATS = (
    HERMES,
    _QWEN,
    replace(_QWEN, call="<function={name}> {parameters} </function> </tool_call>"),
    _GLM,
    TextFormat("llama-json", "{json_calls}", framing=_LLAMA_ENDS),
    TextFormat("llama-json", "<function={name}> {arguments} </function>"),
    TextFormat("llama-python-tag", "<|python_tag|> {json_calls}", framing=_LLAMA_ENDS),
    TextFormat("llama-python-tag", "<|python_tag|> {python_calls}"),
    TextFormat("pythonic", "{python_calls}"),
    TextFormat("lfm2", "<|tool_call_start|> {python_calls} <|tool_call_end|>"),
    TextFormat("lfm2", "<|tool_call_start|> {json_calls} <|tool_call_end|>"),
    TextFormat("mistral-array", "[TOOL_CALLS] {json_calls}"),
    TextFormat("mistral-args", "[TOOL_CALLS] {name} [ARGS] {arguments}"),
    TextFormat("mistral-args", "[TOOL_CALLS] {name} [CALL_ID]{id}[ARGS] {arguments}"),
    TextFormat(
        "deepseek-v3",
        "<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name} ```json {arguments} ``` <｜tool▁call▁end｜>",
        section=_DEEPSEEK_SECTION,
    ),
    TextFormat(
        "deepseek-v3.1",
        "<｜tool▁call▁begin｜>{name}<｜tool▁sep｜> {arguments} <｜tool▁call▁end｜>",
        section=_DEEPSEEK_SECTION,
    ),
    replace(_DSML, section=("<｜DSML｜function_calls>", "</｜DSML｜function_calls>")),
    replace(_DSML, section=("<｜DSML｜tool_calls>", "</｜DSML｜tool_calls>")),
    replace(
        _DSML,
        section=("<｜DSML｜ calls>", "</｜DSML｜ calls>"),
        parameter='<｜DSML｜ parameter name="{key}" string="{type}">{value}</｜DSML｜ parameter>',
    ),
    _KIMI_K2,
    replace(_KIMI_K2, section=None),
    _KIMI_K3,
    replace(
        _KIMI_K3,
        call='<|open|>call tool="{name}"{ignored}<|sep|> <|open|>json{ignored}<|sep|> {arguments} '
        "<|close|>json<|sep|> <|close|>call<|sep|>",
        parameter=None,
    ),
    TextFormat(
        "minimax-m2",
        '<invoke name="{name}"> {parameters} </invoke>',
        section=("<minimax:tool_call>", "</minimax:tool_call>"),
        parameter='<parameter name="{key}">{value}</parameter>',
    ),
    TextFormat(
        "minimax-m3",
        _M3 + '<invoke name="{name}"> {parameters} ' + _M3 + "</invoke>",
        section=(_M3 + "<tool_call>", _M3 + "</tool_call>"),
        parameter=_M3 + "<{key}>{value}" + _M3 + "</{key}>",
    ),
    *(
        TextFormat(
            "harmony",
            header + "{name}{ignored}<|message|> {arguments}",
            framing=_HARMONY_FRAMING,
            reasoning=("<|channel|>analysis<|message|>", "<|end|>"),
        )
        for header in _HARMONY_HEADERS
    ),
    TextFormat(
        "gemma4",
        "<|tool_call> call:{name} {literal_arguments} <tool_call|>",
        quote='<|"|>',
        framing=("<|tool_response>",),
        reasoning=("<|channel>thought", "<channel|>"),
    ),
)

# What starts a tool's result in a prompt. A model that is not stopped after its call may go on to write one.
RESULT_MARKER = "<tool_response"

# What a reply may start with to think aloud, and what ends that. A chat template may have written the first.
THINK_TAGS = {
    "<think>": "</think>",
    "<mm:think>": "</mm:think>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|open|>think<|sep|>": "<|close|>think<|sep|>",
}
