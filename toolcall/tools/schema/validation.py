"""A Python type or a JSON Schema, as one thing that can be shown to a model and can check its answer."""

import copy
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from operator import methodcaller
from typing import Any, NamedTuple, Protocol

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, SchemaValidator, to_jsonable_python

from ..._internal.cached import cached_property
from ..._internal.json import MAX_DEPTH
from ..hints import for_pydantic
from .as_sent import keep_harmless_conversions, means_the_same, with_converted_at, with_sent_scalars
from .budget import Budget, OverBudgetError
from .coercion import Coercion, Rules, copied
from .factories import ChooseDefault, choosing_defaults, validator_with_choices
from .generation import SchemaGenerator
from .guards import Guard
from .guesses import Guess, times_in
from .jsonschemas import Path, check_written
from .movement import keeps_places
from .nulls import AbsentNulls, holds_null, is_empty, names_with_defaults
from .tidying import tidy
from .unknown import UnknownKeys, advice, is_declared, unused, without
from .verdicts import Verdicts

_MAX_FAULTS_SHOWN = 10
# Pydantic lists all its errors or none, at about a kilobyte each.
_MAX_ERRORS_LISTED = 20_000
# Pydantic's errors for a value that is none of a `Literal`'s options.
_NOT_AN_OPTION = ("literal_error", "union_tag_invalid")


class Validated(NamedTuple):
    """A value that fits its schema, as JSON values and as Python's types."""

    json: Any
    typed: Any


class _Fault(NamedTuple):
    """What is wrong with a value, and the keys and indexes that lead to the place."""

    path: Iterable[str | int]
    message: str


class Receiver(Protocol):
    """The function that a validated object is passed to, as keyword arguments."""

    @property
    def names(self) -> Sequence[str]:
        """The parameters that it takes by name."""

    @property
    def defaults(self) -> Mapping[str, Any]:
        """Its own defaults, which validation does not fill in."""

    def dropped(self, typed: Any) -> set[str]:
        """Return the keys of `typed` that it would not be given."""


class Schema:
    """The shape of a tool's arguments or of a structured answer. Raises `ValueError` if it cannot be used.

    Attributes:
        json: The tidied JSON Schema.
        title: The title that it had before it was tidied.
        strict: For a structured answer, `False` keeps it out of the provider's strict mode.
        translations: A cache of this schema in each provider's dialect.
        receiver: The function that gets the arguments, if there is one.
    """

    def __init__(self, source: Any) -> None:
        self._adapter: TypeAdapter[Any] | None = None
        self._pydantic_suffices = False
        self._exposes_input = False
        self._has_own_parsers = False
        self._aliases: dict[str, list[str]] = {}
        self._fields_with_defaults: set[str] = set()
        self._choose_default: ChooseDefault | None = None
        if not isinstance(source, dict):
            self._adapter = TypeAdapter(for_pydantic(source))
            # If the type is not fully defined, this says which name is missing.
            self._adapter.rebuild()
            generator = SchemaGenerator()
            source = generator.generate(self._adapter.core_schema)
            self._pydantic_suffices = not generator.has_written_rules
            self._exposes_input = generator.exposes_input
            self._has_own_parsers = generator.has_own_parsers
            self._aliases = generator.aliases
            self._fields_with_defaults = generator.names_with_defaults

        self.title: str | None = source.get("title")
        self.strict: bool | None = None
        self.translations: dict[Any, Any] = {}
        self.receiver: Receiver | None = None
        self.json = tidy(source)
        if not self._pydantic_suffices:
            check_written(self.json)

    @cached_property
    def keeps_places(self) -> bool:
        """Whether every converted value is sure to be where its source was given."""
        return self._adapter is None or keeps_places(self._adapter.core_schema)

    def with_defaults_from(self, choose: ChooseDefault) -> "Schema":
        """Return this schema with `choose` deciding what its default factories return."""
        if self._validator_with_choices is None:
            return self
        schema = copy.copy(self)
        schema._choose_default = choose
        return schema

    @cached_property
    def _validator_with_choices(self) -> SchemaValidator | None:
        return None if self._adapter is None else validator_with_choices(self._guard.core_schema)

    @cached_property
    def _guard(self) -> Guard:
        assert self._adapter is not None
        return Guard(self._adapter.core_schema, self._adapter.validator)

    def read(
        self,
        value: Any,
        *,
        nulls: AbsentNulls = AbsentNulls.SHOWN_AS_DEFAULT,
        unknown: UnknownKeys = "keep",
        allow_seconds: bool = False,
    ) -> Validated:
        """Return `value` as JSON values and as Python's types. Raises `ValueError` naming the faults.

        Args:
            value: What to validate.
            nulls: Which nulls are left out, of those in optional properties that do not accept one.
            unknown: What becomes of a key that the schema does not have, at any level.
            allow_seconds: Take a number for a Unix time or a duration, as a program may mean it.
        """
        with Budget():
            if nulls is not AbsentNulls.ALL:
                # The value is first tried as it is, since a validator may give a null a meaning of its own.
                try:
                    return self._read(value, AbsentNulls.NONE, unknown, allow_seconds)
                except ValueError as error:
                    if isinstance(error.__cause__, OverBudgetError) or not holds_null(value):
                        raise
            return self._read(value, nulls, unknown, allow_seconds)

    def _read(self, value: Any, nulls: AbsentNulls, unknown: UnknownKeys, allow_seconds: bool) -> Validated:
        try:
            outcome = self._validate(value, nulls, unknown, allow_seconds)
        except RecursionError as error:
            raise ValueError(f"they are nested too deeply; the limit is {MAX_DEPTH} levels") from error
        except ValidationError as error:
            outcome = [_Fault(detail["loc"], detail["msg"]) for detail in _details(error)]
            outcome = outcome or [_Fault((), f"they have {error.error_count():,} faults; compare them with the schema")]
        except OverBudgetError as error:
            raise ValueError(str(error)) from error
        except Exception as error:
            # A user's validator can raise anything, and the other calls of the reply must not suffer.
            raise ValueError(f"checking them failed with {error!r}") from error

        if isinstance(outcome, Validated):
            return outcome
        raise ValueError("; ".join(_describe(fault) for fault in outcome[:_MAX_FAULTS_SHOWN]))

    def check_bounds(self, converted: Any) -> None:
        """Raise `ValueError` if a value that has been converted and given defaults is out of the schema's bounds.

        Its types and its extra keys are not faults, since the schema was written for the value as it is sent.
        """
        verdicts = Verdicts(self.json)
        try:
            with Budget(), verdicts:
                for error in self._validator.iter_errors(verdicts.instances.quotable(converted)):
                    if error.validator not in ("type", "additionalProperties"):
                        raise ValueError(_describe(_Fault(error.absolute_path, error.message)))
        except OverBudgetError as error:
            raise ValueError(str(error)) from error

    def describe_properties(self, descriptions: Mapping[str, str]) -> None:
        """Add a description to each property that has none of its own."""
        for name, field in self.json.get("properties", {}).items():
            if name in descriptions and isinstance(field, dict):
                field.setdefault("description", descriptions[name])

    def _validate(
        self, value: Any, nulls: AbsentNulls, unknown: UnknownKeys, allow_seconds: bool
    ) -> Validated | list[_Fault]:
        """Coerce `value`, then check it with Pydantic if there is a type, then with `jsonschema` if need be."""
        adapter = self._adapter
        is_for_pydantic = adapter is not None
        verdicts = Verdicts(self.json)
        fits = partial(self._fits, verdicts)
        null_is_absent = partial(self._null_is_absent, nulls, verdicts)
        coercion = Coercion(Rules(self.json, fits, null_is_absent, is_for_pydantic, self._aliases))
        # It is copied so that a tool that changes its arguments does not change the history.
        coerced = copied(coercion.read(value, self.json))
        if coercion.faults:
            return [_Fault((), message) for message in coercion.faults]

        if adapter is None:
            validated = Validated(coerced, coerced)
        elif coercion.repair_count:
            validated = self._validate_as_sent(value, coerced, coercion.quoted_options)
        else:
            validated = Validated(coerced, self._to_typed(coerced))

        guesses = [guess for guess in coercion.guesses if not (allow_seconds and guess.is_seconds)]
        faults = self._guess_faults(guesses, validated.typed)
        if not (faults or self._pydantic_suffices or coercion.is_proven):
            faults = self._json_schema_faults(validated.json)
        if faults:
            return faults
        return self._settle_unknown(validated, coercion, unknown)

    def _null_is_absent(self, nulls: AbsentNulls, verdicts: Verdicts, name: str, field: Any) -> bool:
        """Return whether to leave out a null in the optional property `name`, whose schema is `field`."""
        match nulls:
            case AbsentNulls.NONE:
                return False
            case AbsentNulls.SHOWN_AS_DEFAULT:
                shows_null = isinstance(field, dict) and "default" in field and field["default"] is None
                may_leave_out = shows_null and name not in self._names_with_defaults
            case AbsentNulls.UNAMBIGUOUS:
                may_leave_out = name not in self._names_with_defaults
            case AbsentNulls.ALL:
                may_leave_out = True
        return may_leave_out and not self._fits(verdicts, None, field)

    @cached_property
    def _names_with_defaults(self) -> set[str]:
        """The names that get a value if they are left out. One level's count for all, which errs towards refusing."""
        names = self._fields_with_defaults | names_with_defaults(self.json)
        if self.receiver is not None:
            names.update(name for name, default in self.receiver.defaults.items() if not is_empty(default))
        return names

    def _guess_faults(self, guesses: list[Guess], typed: Any) -> list[_Fault]:
        """Return a fault for each guess that was made on the way to `typed`."""
        if not guesses:
            return []
        times = times_in(typed)
        faults = []
        for guess in guesses:
            # A user's validator, or another member of a union, may have read the value in its own way.
            may_be_avoided = guess.as_time is not None and (self._has_own_parsers or not guess.is_certain)
            if not may_be_avoided or guess.as_time in times:
                faults.append(_Fault(guess.path, guess.message))
        return list(dict.fromkeys(faults))

    def _settle_unknown(self, validated: Validated, coercion: Coercion, rule: UnknownKeys) -> Validated | list[_Fault]:
        """Refuse the keys that the schema does not have, or leave them out."""
        if rule == "keep":
            return validated
        paths = self._unknown_paths(validated, coercion.unknown)
        if not paths:
            return validated

        unset = coercion.unset
        if self.receiver is not None and not self.json.get("properties"):
            # The schema lists nothing, so only the function can say what was left unset.
            unset = unset | set(self.receiver.names).difference(validated.json)
        if rule == "refuse" or (rule == "refuse_if_any_unset" and unset):
            return [_Fault(path, advice(str(path[-1]), unset)) for path in paths[:_MAX_FAULTS_SHOWN]]

        if self._adapter is not None:
            return Validated(without(validated.json, paths), validated.typed)
        if self.receiver is not None:
            # A function with `**kwargs` takes more than its written schema lists.
            dropped = self.receiver.dropped(validated.typed)
            paths = [path for path in paths if len(path) > 1 or path[0] in dropped]
        plain = without(validated.json, paths)
        return Validated(plain, plain)

    def _unknown_paths(self, validated: Validated, candidates: list[Path]) -> list[Path]:
        """Return the keys that the tool lacks. `candidates` are those that some part of the schema does not name."""
        if self._adapter is None:
            paths = [path for path in candidates if not is_declared(self.json, path)]
        else:
            is_same = partial(means_the_same, validated.json, validated.typed, self._to_typed)
            paths = unused(validated.json, candidates, is_same)

        if self.receiver is not None and isinstance(validated.json, dict):
            if self._adapter is None:
                # A function may have parameters that its written schema does not show.
                paths = [path for path in paths if len(path) > 1 or path[0] not in self.receiver.names]
            undeclared = validated.json.keys() - self.json.get("properties", {}).keys()
            if undeclared:
                dropped = undeclared & self.receiver.dropped(validated.typed)
                paths = paths + [(key,) for key in sorted(dropped)]
        return list(dict.fromkeys(paths))

    def _validate_as_sent(self, value: Any, coerced: Any, quoted_options: list[Path]) -> Validated:
        """Let Pydantic judge the scalars that were sent, and keep only the conversions that mean the same to it."""
        sent = with_sent_scalars(value, coerced)
        try:
            typed = self._to_typed(sent)
        except ValidationError as error:
            if not quoted_options or not any(detail["type"] in _NOT_AN_OPTION for detail in _details(error)):
                raise
            # Pydantic reads "2" as an `int`, but not as a `Literal[2]`.
            sent = with_converted_at(sent, coerced, quoted_options)
            typed = self._to_typed(sent)
        plain = keep_harmless_conversions(sent, coerced, typed, self._to_typed)
        return Validated(plain, typed)

    def _to_typed(self, value: Any) -> Any:
        given = value
        if self._exposes_input:
            # This copies the lists and dicts, so that a validator cannot change the original.
            given = copied(value)

        self._guard.admit(value)
        validator = self._guard.validator_for(value)
        try:
            return self._run_pydantic(validator, methodcaller("validate_python", given))
        except ValidationError as error:
            try:
                text = json.dumps(value)
            except TypeError:
                raise error from None
        # A strict model takes a date or an enum as text only from JSON.
        return self._run_pydantic(validator, methodcaller("validate_json", text))

    def _run_pydantic(self, validator: Any, validate: Callable[[Any], Any]) -> Any:
        if self._choose_default is None:
            return validate(validator)
        with choosing_defaults(self._choose_default):
            return validate(self._validator_with_choices)

    def _json_schema_faults(self, value: Any) -> list[_Fault]:
        if self._adapter is not None:
            # A caller may have passed Python objects, which Pydantic accepts.
            value = to_jsonable_python(value, fallback=str)
        verdicts = Verdicts(self.json)
        with verdicts:
            errors = self._validator.iter_errors(verdicts.instances.quotable(value))
            return [_Fault(error.absolute_path, error.message) for error in islice(errors, _MAX_FAULTS_SHOWN)]

    @cached_property
    def _validator(self) -> Any:
        # It is imported here so that a program with only plain schemas never loads `jsonschema`.
        from .keywords import validator_for

        return validator_for(self.json)

    def _fits(self, verdicts: Verdicts, value: Any, subschema: Any) -> bool:
        with verdicts:
            return verdicts.fits(self._validator, verdicts.instances.quotable(value), subschema)


def _details(error: ValidationError) -> list[ErrorDetails]:
    """Return Pydantic's errors, or none if there are too many to list."""
    if error.error_count() > _MAX_ERRORS_LISTED:
        return []
    return error.errors(include_url=False, include_context=False, include_input=False)


def _describe(fault: _Fault) -> str:
    location = ".".join(str(step)[:100] for step in fault.path)
    return f"{location}: {fault.message:.300}".removeprefix(": ")
