"""Damages calls in every format, and checks what must hold for any text.

    python -m tests.core.wire.text_calls.fuzz MINUTES [FIRST_SEED]

Each case follows from its seed alone. The process is limited in memory, and each case in CPU time.
"""

import json
import random
import re
import resource
import signal
import sys
import time
from functools import reduce
from operator import add

from tests.core.splitting import split
from toolcall.errors import ProviderError
from toolcall.wire.text_calls.formats import THINK_TAGS

from .reading import calls, kinds, shown, streamed, whole
from .writers import UNMARKED, WRITERS

MEMORY_LIMIT = 1 << 30
# A case is read about five times. Anything quadratic in a flood of this size takes minutes.
FLOOD_SIZE = 100_000
SECONDS_PER_CASE = 20

AWKWARD = [*"\"'\\`~<>[]{}(),:=&\n\t é世🌍", "```", "\n\n", "007", "true", "null", "3.10", "word"]
STRAY_MARKUP = ["<think>", "</think>", "<|end|>", "<|channel|>analysis<|message|>", "\ud83c", "\\u12", "\\N{", "\r\n"]
TOKEN = re.compile(r"\]<\]minimax\[>\[|<[^<>]{1,40}>|\[[A-Z_]+\]|\w+|(?s:.)")


def some_text(rng):
    return "".join(rng.choices(AWKWARD, k=rng.randrange(8)))


def some_call(rng):
    args = {
        "text": some_text(rng),
        "ratio": rng.choice([0.5, -1e-7, 3, 82.25]),
        "urgent": rng.random() < 0.5,
        "floor": rng.choice([None, 0, 12]),
        "labels": [some_text(rng) for _ in range(rng.randrange(3))],
        "owner": {"code": some_text(rng), "seats": rng.sample(range(99), rng.randrange(3))},
    }
    keys = rng.sample(list(args), rng.randrange(len(args) + 1))
    payment = {"to": some_text(rng), "cents": rng.randrange(10**6)}
    return rng.choice([("save", {key: args[key] for key in keys}), ("pay", payment), ("ping", {})])


def some_calls(rng):
    return [some_call(rng) for _ in range(rng.randint(1, 3))]


def damaged(rng, text):
    tokens = TOKEN.findall(text)
    other_format = rng.choice(list(WRITERS.values()))(some_calls(rng))
    spare = [*AWKWARD, *STRAY_MARKUP, *tokens, *TOKEN.findall(other_format), other_format]
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(tokens) + 1)
        tokens[start : start + rng.choice([0, 1, 1, 5])] = rng.choices(spare, k=rng.randrange(3))
    if rng.random() < 0.02:
        start = rng.randrange(len(tokens) + 1)
        unit = "".join(tokens[start : start + rng.randrange(7)] + rng.choices(spare, k=rng.randrange(3))) or " "
        tokens.insert(start, unit * (FLOOD_SIZE // len(unit)))
    # Half a surrogate pair at the very end of a reply is in no chunk, whatever reads the text.
    return "".join(tokens).rstrip("\ud83c")


def some_split(rng, text):
    if len(text) < 300 and rng.random() < 0.3:
        return list(text)
    return split(text, [rng.randrange(len(text) + 1) for _ in range(len(text) // rng.choice([3, 20, 200]))])


def check_round_trip(rng, family, expected):
    text = WRITERS[family](expected)
    message = reduce(add, streamed(some_split(rng, text)))
    assert json.dumps(calls(message)) == json.dumps(expected)
    assert (message.text, kinds(message)) == ("", [])

    cut = calls(whole(text[: rng.randrange(len(text))], rng.choice(["length", "stop"])))
    assert cut == expected[: len(cut)]


def check_any_text(rng, text):
    finish = rng.choice(["stop", "length"])
    message = whole(text, finish)
    chunks = streamed(some_split(rng, text), finish)
    assert reduce(add, chunks) == message
    assert shown(chunks) == shown(streamed([text], finish))
    if not any(end_tag in text for end_tag in THINK_TAGS.values()):
        assert shown(chunks)[0] == message.text

    reported = whole(text, finish, text_tool_calls="report")
    assert not reported.tool_calls
    assert set(kinds(reported)) <= {"leaked"}
    assert whole(text, finish, text_tool_calls="off").text.endswith(reported.text)

    fence = "`" * (1 + max(map(len, re.findall("`+", text + " ``"))))
    fenced = whole(f"{fence}\n{text}\n{fence}", finish)
    assert (fenced.tool_calls, fenced.invalid_tool_calls) == ([], [])


def check(seed):
    rng = random.Random(seed)
    family = rng.choice(list(WRITERS))
    expected = some_calls(rng)
    check_round_trip(rng, family, expected)
    prose = "" if family in UNMARKED else some_text(rng)
    try:
        check_any_text(rng, damaged(rng, prose + WRITERS[family](expected)))
    except ProviderError as error:
        assert "more than 1,024 tool calls" in str(error)


def out_of_time(*_):
    raise TimeoutError(f"One case took more than {SECONDS_PER_CASE} s of CPU time.")


def main(minutes, first_seed=0):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))
    signal.signal(signal.SIGPROF, out_of_time)
    deadline = time.monotonic() + 60 * float(minutes)
    seed = int(first_seed)
    failure_count = 0
    slowest = (0.0, seed)
    while time.monotonic() < deadline:
        started = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, SECONDS_PER_CASE)
        try:
            check(seed)
        except Exception as error:
            failure_count += 1
            print(f"seed {seed}: {error!r:.200}", flush=True)
        slowest = max(slowest, (time.process_time() - started, seed))
        seed += 1
    signal.setitimer(signal.ITIMER_PROF, 0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{seed - int(first_seed):,} cases, {failure_count} failed, {time.process_time():.0f} s of CPU time.")
    print(f"The slowest was seed {slowest[1]}, at {slowest[0]:.1f} s. Peak memory was {peak} MiB.")
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
