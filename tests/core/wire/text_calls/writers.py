"""Writes calls in each format. These were written to imitate the makers' chat templates: no model produced them."""

import json
from functools import partial

M3 = "]<]minimax[>["
dumps = partial(json.dumps, ensure_ascii=False)


def bare(value):
    return value if isinstance(value, str) else dumps(value)


def each(calls, write_call, separator=""):
    return separator.join(write_call(name, args) for name, args in calls)


def tags(args, write_tag):
    return "".join(write_tag(key, value) for key, value in args.items())


def keywords(args, write_value):
    return ", ".join(f"{key}={write_value(value)}" for key, value in args.items())


def hermes(name, args):
    return f"<tool_call>\n{dumps({'name': name, 'arguments': args})}\n</tool_call>"


def qwen(name, args):
    body = tags(args, lambda key, value: f"<parameter={key}>\n{bare(value)}\n</parameter>\n")
    return f"<tool_call>\n<function={name}>\n{body}</function>\n</tool_call>"


def glm(name, args):
    body = tags(args, lambda key, value: f"<arg_key>{key}</arg_key>\n<arg_value>{bare(value)}</arg_value>\n")
    return f"<tool_call>{name}\n{body}</tool_call>"


def python_list(calls, write_value):
    return "[" + each(calls, lambda name, args: f"{name}({keywords(args, write_value)})", ", ") + "]"


def deepseek(calls, write_body):
    body = each(calls, lambda name, args: f"<｜tool▁call▁begin｜>{write_body(name, dumps(args))}<｜tool▁call▁end｜>")
    return f"<｜tool▁calls▁begin｜>{body}<｜tool▁calls▁end｜>"


def dsml(name, args):
    def parameter(key, value):
        is_string = dumps(isinstance(value, str))
        return f'<｜DSML｜parameter name="{key}" string="{is_string}">{bare(value)}</｜DSML｜parameter>\n'

    return f'<｜DSML｜invoke name="{name}">\n{tags(args, parameter)}</｜DSML｜invoke>\n'


def kimi_k2(calls):
    body = "".join(
        f"<|tool_call_begin|>functions.{name}:{number}<|tool_call_argument_begin|>{dumps(args)}<|tool_call_end|>"
        for number, (name, args) in enumerate(calls)
    )
    return f"<|tool_calls_section_begin|>{body}<|tool_calls_section_end|>"


def kimi_k3(name, args):
    def argument(key, value):
        kinds = {str: "string", bool: "boolean", list: "array", dict: "object", type(None): "null"}
        kind = kinds.get(type(value), "number")
        return f'<|open|>argument key="{key}" type="{kind}"<|sep|>{bare(value)}<|close|>argument<|sep|>'

    return f'<|open|>call tool="{name}" index="1"<|sep|>{tags(args, argument)}<|close|>call<|sep|>'


def minimax_m2(name, args):
    body = tags(args, lambda key, value: f'<parameter name="{key}">{bare(value)}</parameter>\n')
    return f'<invoke name="{name}">\n{body}</invoke>\n'


def m3_element(key, value):
    if isinstance(value, dict):
        inner = tags(value, m3_element)
    elif isinstance(value, list):
        inner = "".join(m3_element("item", item) for item in value)
    else:
        inner = bare(value)
    return f"{M3}<{key}>{inner}{M3}</{key}>"


def minimax_m3(name, args):
    return f'{M3}<invoke name="{name}">{tags(args, m3_element)}{M3}</invoke>\n'


def harmony(name, args):
    return f"<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>{dumps(args)}"


def gemma_value(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{gemma_value(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(gemma_value, value)) + "]"
    return f'<|"|>{value}<|"|>' if isinstance(value, str) else dumps(value)


# Each takes a list of names and arguments.
WRITERS = {
    "hermes": lambda calls: each(calls, hermes, "\n"),
    "qwen-xml": lambda calls: each(calls, qwen, "\n"),
    "glm": lambda calls: each(calls, glm),
    "llama-json": lambda calls: each(calls, lambda name, args: dumps({"name": name, "parameters": args}), "; "),
    "llama-python-tag": lambda calls: each(calls, lambda n, args: f"<|python_tag|>{n}.call({keywords(args, repr)})"),
    "pythonic": lambda calls: python_list(calls, dumps),
    "lfm2": lambda calls: f"<|tool_call_start|>{python_list(calls, repr)}<|tool_call_end|>",
    "mistral-array": lambda calls: "[TOOL_CALLS]" + dumps([{"name": n, "arguments": a, "id": "a"} for n, a in calls]),
    "mistral-args": lambda calls: each(calls, lambda name, args: f"[TOOL_CALLS]{name}[ARGS]{dumps(args)}"),
    "deepseek-v3": lambda calls: deepseek(calls, "function<｜tool▁sep｜>{}\n```json\n{}\n```".format),
    "deepseek-v3.1": lambda calls: deepseek(calls, "{}<｜tool▁sep｜>{}".format),
    "deepseek-dsml": lambda calls: f"<｜DSML｜tool_calls>\n{each(calls, dsml)}</｜DSML｜tool_calls>",
    "kimi-k2": kimi_k2,
    "kimi-k3": lambda calls: f"<|open|>tools<|sep|>{each(calls, kimi_k3)}<|close|>tools<|sep|>",
    "minimax-m2": lambda calls: f"<minimax:tool_call>\n{each(calls, minimax_m2)}</minimax:tool_call>",
    "minimax-m3": lambda calls: f"{M3}<tool_call>\n{each(calls, minimax_m3)}{M3}</tool_call>",
    "harmony": lambda calls: each(calls, harmony, "<|call|><|start|>assistant"),
    "gemma4": lambda calls: each(calls, lambda name, args: f"<|tool_call>call:{name}{gemma_value(args)}<tool_call|>"),
}
UNMARKED = ("llama-json", "pythonic")
MARKED = [name for name in WRITERS if name not in UNMARKED]
