"""How a family of models writes a call, as data."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..._internal.cached import cached_property
from .template import Field, Template

# The placeholders that stand for the body of a call. The first three need a `{name}` before them.
ARGUMENT_BODIES = ("arguments", "literal_arguments", "parameters")
BODIES = (*ARGUMENT_BODIES, "json_calls", "python_calls")


@dataclass(frozen=True)
class TextFormat:
    """One way to write a tool call in text. Pass it in `text_formats=`.

    The markup is given as templates, in which a space stands for any white space or none, `{ignored}` for anything up
    to the text that follows it, and `{{` for a brace.

    Attributes:
        name: What the format is called.
        call: One call, with one of these for its body:

            - `{arguments}`: a JSON object. `{name}` comes before it, as it does before the next two.
            - `{literal_arguments}`: an object in looser syntax, with bare keys and any kind of quotes.
            - `{parameters}`: any number of `parameter`.
            - `{json_calls}`: `{"name": ..., "arguments": {...}}`, or a list of those.
            - `{python_calls}`: `name(key=value)`, or a list of those.

            If it is nothing but one of the last two, it counts only as a whole reply that names a bound tool.
            If it starts with a letter, it counts only at the start of a reply.
        section: What stands before and after a run of calls, if anything must.
        parameter: One argument, with `{key}`, `{value}` and perhaps `{type}`. A line break beside the value is not part
            of it. If the end tag repeats `{key}`, then values nest, and a list's items have the key `item`.
        string_type: The `{type}` which says that a value is a string.
        quote: What stands on both sides of a string that has no escapes, in `{literal_arguments}`.
        call_id: The id that the model needs to see again, made from the `{name}` and `{id}` in `call`.
        framing: Other markup that is left out of the text.
        reasoning: The literal text before and after reasoning.
    """

    name: str
    call: str
    section: tuple[str, str] | None = None
    parameter: str | None = None
    string_type: str = "string"
    quote: str | None = None
    call_id: str | None = None
    framing: Sequence[str] = ()
    reasoning: tuple[str, str] | None = None

    def __post_init__(self) -> None:
        framing = [self.framing] if isinstance(self.framing, str) else self.framing
        object.__setattr__(self, "framing", tuple(framing))
        for pair in ("section", "reasoning"):
            if getattr(self, pair) is not None:
                object.__setattr__(self, pair, tuple(getattr(self, pair)))
        try:
            self._syntax  # noqa: B018
        except ValueError as error:
            raise ValueError(f"The text format {self.name!r} cannot be used: {error}.") from None

    @cached_property
    def _syntax(self) -> "Syntax":
        return Syntax(self)


def syntax_of(text_format: TextFormat) -> "Syntax":
    """Return a format's parsed templates."""
    return text_format._syntax


class ParameterSyntax:
    """The template of one argument, parsed.

    Attributes:
        padding: What may stand on each side of the value without being part of it.
        nests: The end tag repeats the key, so a value may hold further parameters.
    """

    def __init__(self, template: str) -> None:
        before, value, after = template.partition("{value}")
        if not value or "{key}" not in before or not after.strip():
            raise ValueError("its parameter needs {key}, then {value}, then an end tag")
        self.padding = "\n" if before.endswith("\n") else ""
        self.opening = _marked(before.removesuffix("\n"), "key", "type", "ignored")
        self._end_tag = after.strip()
        self.nests = bool(_marked(self._end_tag, "key").fields)

    def end_tag(self, key: str) -> str:
        """Return what ends the value of `key`."""
        return self._end_tag.format(key=key)


class Syntax:
    """A format's templates, parsed and checked. Raises `ValueError`.

    Attributes:
        body: Which of `BODIES` a call has.
        opening: What stands before the body.
        closing: What stands after it.
    """

    def __init__(self, text_format: TextFormat) -> None:
        self.format = text_format
        call = Template.parse(text_format.call.strip())
        bodies = [field for field in call.fields if field in BODIES]
        if len(bodies) != 1:
            raise ValueError(f"its call needs exactly one of {_listed(BODIES)}")
        self.body = bodies[0]
        self.opening, self.closing = call.around(self.body)
        self._check_call()

        self.parameter = ParameterSyntax(text_format.parameter) if text_format.parameter else None
        if (self.body == "parameters") != (self.parameter is not None):
            raise ValueError("{parameters} in its call and parameter= go together")
        self.section = [_marked(template, "ignored") for template in text_format.section or ()]
        self.framing = [_marked(template, "ignored") for template in text_format.framing]
        for pair in (text_format.section, text_format.reasoning):
            if pair is not None and (len(pair) != 2 or not all(pair)):
                raise ValueError("section= and reasoning= each take what comes before and what comes after")

    @property
    def first(self) -> Template:
        """The markup that shows this format in a text."""
        return self.section[0] if self.section else self.opening

    def _check_call(self) -> None:
        needs_name = self.body in ARGUMENT_BODIES
        if needs_name != ("name" in self.opening.fields):
            raise ValueError(f"{{name}} goes before {_listed(ARGUMENT_BODIES)}, and before no other body")
        if self.opening.steps or self.closing.steps or self.format.section:
            _check(self.opening, "name", "id", "ignored")
        if self.closing.fields:
            raise ValueError("no placeholder may follow the body of its call")
        if self.body == "parameters" and not self.closing.literals:
            raise ValueError("something must follow {parameters}, to show that the call is whole")
        if not set(Template.parse(self.format.call_id or "").fields) <= set(self.opening.fields):
            raise ValueError("its call_id has a placeholder that its call lacks")


def _marked(text: str, *fields: str) -> Template:
    template = Template.parse(text.strip())
    _check(template, *fields)
    return template


def _check(template: Template, *fields: str) -> None:
    if not template.marker:
        raise ValueError("its markup must start with literal text")
    for position, step in enumerate(template.steps):
        if not isinstance(step, Field):
            continue
        if step.name not in fields:
            raise ValueError(f"{{{step.name}}} is not among the placeholders that it may have there, {_listed(fields)}")
        if step.name != "name" and not Template(template.steps[position:]).literals:
            raise ValueError(f"literal text must follow {{{step.name}}}")


def _listed(fields: Sequence[str]) -> str:
    return ", ".join(f"{{{field}}}" for field in fields)
