"""One call's request, which is fitted again when the provider refuses it and says why."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Self

from .._internal.json import JSON, leaves, merged, omit
from ..errors import ProviderError
from ..wire import Adapter, Profile, Prompt
from ..wire.refusals import Lesson, lessons_in

# The most times that one call is sent again. Most providers name only one fault in each refusal.
MAX_REFITS = 8

# Says whether a prompt could get an answer. Only a replay knows of some that could not.
Answerable = Callable[[Prompt], bool]


class Fitting:
    """Holds the prompt of one call, and changes it by one lesson at a time. It does no I/O.

    Args:
        prepare: Returns the call's prompt as it is for a profile.

    Attributes:
        prompt: What to send next.
        learned: The lessons from this call's own refusals, which are unproven until a request is accepted.
    """

    def __init__(self, adapter: Adapter, profile: Profile, prepare: Callable[[Profile], Prompt]) -> None:
        self._adapter = adapter
        self._profile = profile
        self._prepare = prepare
        self._refused_bodies: tuple[JSON, ...] = ()
        self.prompt = prepare(profile)
        self.learned: tuple[Lesson, ...] = ()

    def recall(self, lessons: Iterable[Lesson]) -> None:
        """Apply what earlier calls have learned."""
        for lesson in lessons:
            prompt = self._prompt_with(lesson)
            if self._changed_fields(prompt):
                _note(lesson, prompt)
            self._adopt(lesson, prompt)

    def learn(self, error: ProviderError, is_answerable: Answerable | None = None) -> bool:
        """Change the prompt as `error` asks, if it names something that toolcall chose. Return whether it changed."""
        if len(self.learned) >= MAX_REFITS:
            return False
        for lesson in lessons_in(error, self.prompt):
            refused_bodies = (*self._refused_bodies, self._own_body(self.prompt))
            try:
                prompt = self._prompt_with(lesson)
                body = self._own_body(prompt)
            except ValueError:
                continue  # No request can be built with this lesson, and the provider's error says more than ours.
            if body in refused_bodies:
                continue
            if self._are_the_callers(self._changed_fields(prompt)):
                return False
            if is_answerable and not is_answerable(prompt):
                return False
            _note(lesson, prompt)
            self._adopt(lesson, prompt)
            self._refused_bodies = refused_bodies
            self.learned += (lesson,)
            return True
        return False

    def caught_up(self, refusals: list[ProviderError], is_answerable: Answerable) -> Self:
        """Return a copy that has learned enough from other calls' `refusals` to be answerable, or else this one.

        When calls overlap, one that started after another's refusal in the recording may start before it in a replay.
        """
        if not refusals:
            return self
        ahead = copy.copy(self)
        while not is_answerable(ahead.prompt):
            has_changed = any(ahead.learn(refusal) for refusal in refusals)
            if not has_changed:
                return self
        return ahead

    def _prompt_with(self, lesson: Lesson) -> Prompt:
        prompt = self._prepare(_taught(self._profile, lesson))
        prompt.metadata.update(self.prompt.metadata)  # What `Adapter.mend` has done still holds.
        for message, adjustment in self.prompt.notes.items():
            if adjustment["kind"] == "refusal":
                prompt.notes[message] = adjustment
        return prompt

    def _adopt(self, lesson: Lesson, prompt: Prompt) -> None:
        self._profile = _taught(self._profile, lesson)
        self.prompt = prompt

    def _changed_fields(self, prompt: Prompt) -> list[tuple[str, ...]]:
        """Return the paths at which the own body of `prompt` differs from the current one."""
        before = leaves(self._own_body(self.prompt))
        after = leaves(self._own_body(prompt))
        return [path for path in before | after if before.get(path) != after.get(path)]

    def _own_body(self, prompt: Prompt) -> JSON:
        """Return the body without `extra_body`."""
        without_extras = replace(prompt, options=omit(prompt.options, "extra_body"))
        return self._adapter.body(without_extras)

    def _are_the_callers(self, fields: list[tuple[str, ...]]) -> bool:
        """Return whether `extra_body` sets any of `fields`. Then it is the caller's own choice that was refused."""
        for own in leaves(self.prompt.options.get("extra_body") or {}):
            for field in fields:
                shared_length = min(len(own), len(field))
                if own[:shared_length] == field[:shared_length]:
                    return True
        return False


def facts_learned(profile: Profile, lessons: Iterable[Lesson]) -> JSON:
    """Return what `lessons` change in `profile`, as `Profile.but` takes it."""
    facts: JSON = {}
    for lesson in lessons:
        facts = merged(facts, _changes(profile, lesson))
        profile = _taught(profile, lesson)
    return copy.deepcopy(facts)  # Lessons are shared between models, and the caller may edit the result.


def _taught(profile: Profile, lesson: Lesson) -> Profile:
    return profile.but(_changes(profile, lesson))


def _changes(profile: Profile, lesson: Lesson) -> JSON:
    """Return what `lesson` changes, also in the facts that would replace those while the model reasons."""
    changes = lesson.changes(profile)
    if not profile.while_reasoning:
        return changes
    overrides = dict(profile.while_reasoning)
    for name, value in lesson.changes(profile.but(overrides)).items():
        is_replaced_whole = name in overrides and not isinstance(value, Mapping)
        if is_replaced_whole:
            changes = merged(changes, {"while_reasoning": {name: value}})
    return changes


def _note(lesson: Lesson, prompt: Prompt) -> None:
    # Whatever is lost by it has a note of its own, from the step that leaves it out.
    prompt.notes.note("refusal", f"The provider refused {lesson.refused}, so the request is fitted to that.")
