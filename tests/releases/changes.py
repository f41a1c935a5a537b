"""Finds the changes between two descriptions of an interface that could stop a program written for the first."""

import ast
from dataclasses import dataclass

# A list under one of these keys may grow. The one under "required" may only shrink.
MAY_GROW = ("bases", "choices", "keys")


@dataclass
class Parameters:
    positional: list[str]
    by_keyword: list[str]
    required: list[str]
    defaults: dict[str, str]
    takes_more_positional: bool
    takes_more_keywords: bool


def breaking_changes(released, current):
    """Yield a sentence for each breaking change."""
    for path, entry in released.items():
        if path not in current:
            yield f"{path} is gone"
            continue
        for problem in changes_in_entry(entry, current[path]):
            yield f"{path}: {problem}"


def changes_in_entry(released, current):
    if "choices" in current and "choices" not in released:
        yield "it now takes only some values"
    for key, old in released.items():
        new = current.get(key)
        if new == old:
            continue
        if new is None and key in (*MAY_GROW, "required", "parameters"):
            yield f"it no longer has {key}"
        elif key in MAY_GROW:
            yield from (f"{item} is no longer among its {key}" for item in old if item not in new)
        elif key == "required":
            yield from (f"{item} is now required" for item in new if item not in old)
        elif key == "parameters":
            yield from changes_in_parameters(parse(old), parse(new))
        else:
            yield f"its {key} was {old}, and is {new}"


def changes_in_parameters(old, new):
    for position, name in enumerate(old.positional):
        if position >= len(new.positional):
            yield f"{name} cannot be passed by position"
        elif name in old.by_keyword and new.positional[position] != name:
            yield f"{name} has moved"
    for name in old.by_keyword:
        if name not in new.by_keyword:
            yield f"{name} cannot be passed by keyword"

    # A parameter that is passed only by position may have a new name.
    new_names = dict(zip(old.positional, new.positional, strict=False))
    new_names.update({name: name for name in old.by_keyword})
    already_required = [new_names.get(name) for name in old.required]
    for name in new.required:
        if name not in already_required:
            yield f"{name} is now required"
    for name, default in old.defaults.items():
        new_default = new.defaults.get(new_names.get(name), default)
        if new_default != default:
            yield f"the default of {name} was {default}, and is {new_default}"

    if old.takes_more_positional and not new.takes_more_positional:
        yield "*args is gone"
    if old.takes_more_positional and len(new.positional) > len(old.positional):
        yield "a new parameter comes before *args"
    if old.takes_more_keywords and not new.takes_more_keywords:
        yield "**kwargs is gone"


def parse(text):
    """Read parameters that are written as in a `def`."""
    arguments = ast.parse(f"def f{text}: pass").body[0].args
    positional = [each.arg for each in arguments.posonlyargs + arguments.args]
    keyword_only = [each.arg for each in arguments.kwonlyargs]
    nodes = dict(zip(reversed(positional), reversed(arguments.defaults), strict=False))
    nodes.update(zip(keyword_only, arguments.kw_defaults, strict=True))
    defaults = {name: ast.unparse(node) for name, node in nodes.items() if node is not None}
    return Parameters(
        positional=positional,
        by_keyword=[each.arg for each in arguments.args] + keyword_only,
        required=[name for name in positional + keyword_only if name not in defaults],
        defaults=defaults,
        takes_more_positional=arguments.vararg is not None,
        takes_more_keywords=arguments.kwarg is not None,
    )
