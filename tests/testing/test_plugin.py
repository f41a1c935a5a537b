"""Runs pytest on small projects, whose "live" provider is a FakeProvider with a key of its own."""

import runpy
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import pytest

from toolcall.testing import FakeProvider

HEADER = """
import pytest
from toolcall import init_chat_model
model = init_chat_model("openai-chat:m", base_url={url!r}, api_key="a-real-key", max_retries=0)
"""
SUITE = """
pytestmark = pytest.mark.toolcall(scrub="hunter2")

@pytest.fixture
def greeting():
    yield model.invoke("set up hunter2").text
    model.invoke("tear down")

def test_sync(greeting):
    assert greeting == "ok"
    assert model.invoke("one").text == "ok"

class TestMore:
    @pytest.mark.toolcall(ignore="nothing")
    @pytest.mark.asyncio
    @pytest.mark.parametrize("word", ["a", "A", "a/b"])
    async def test_async(self, word):
        assert [reply.text for reply in await model.abatch(["one", word])] == ["ok", "ok"]
"""
INI = "[pytest]\naddopts = --strict-markers -p no:hypothesispytest\nasyncio_default_fixture_loop_scope = function"


@pytest.fixture
def fake():
    with FakeProvider(lambda request: "ok") as fake:
        fake.model().invoke("Imports the SDK once, as each inner run forgets the modules that it imported.")
        fake.requests.clear()
        yield fake


@pytest.fixture
def run(fake, pytester):
    def run(source, *options):
        pytester.makeini(INI)
        pytester.makepyfile(test_app=HEADER.format(url=fake.url) + source)
        return pytester.runpytest(*options)

    return run


def recorded_files(pytester):
    return {file.name: file.read_text("utf-8") for file in pytester.path.glob("recordings/test_app/*")}


def test_records_one_fixture_for_each_test_and_then_replays(run, fake, pytester):
    missing = run(SUITE)
    missing.assert_outcomes(failed=3, errors=1)
    missing.stdout.fnmatch_lines(["*test_sync.json does not exist*--toolcall-record*"])
    assert fake.requests == []

    run(SUITE, "--toolcall-record=once").assert_outcomes(passed=4)
    files = recorded_files(pytester)
    assert len({name.lower() for name in files}) == 4
    assert "TestMore.test_async[a].json" in files
    assert "set up <scrubbed>" in files["test_sync.json"]
    assert "tear down" in files["test_sync.json"]

    run(SUITE, "--toolcall-record=once").assert_outcomes(passed=4)
    run(SUITE, "--toolcall-forbid-live", "-n", "1").assert_outcomes(passed=4)
    changed = run(SUITE.replace('"one"', '"changed"'))
    changed.assert_outcomes(failed=4)
    changed.stdout.fnmatch_lines(['*+ "changed"'])
    assert len(fake.requests) == 9


def marked_test(question, ending=""):
    return f"""
@pytest.mark.toolcall
def test_it():
    model.invoke({question!r})
    {ending}
"""


def test_only_a_passing_test_is_recorded_again(run, pytester):
    def record(source):
        return run(source, "--toolcall-record=record")

    record(marked_test("first")).assert_outcomes(passed=1)
    record(marked_test("failed", "assert 0")).assert_outcomes(failed=1)
    record(marked_test("skipped", "pytest.skip()")).assert_outcomes(skipped=1)
    record(marked_test("stopped", "pytest.exit('stop')"))
    assert "first" in recorded_files(pytester)["test_it.json"]

    record(marked_test("second")).assert_outcomes(passed=1)
    assert "second" in recorded_files(pytester)["test_it.json"]


def test_an_unused_exchange_is_reported(run):
    run(marked_test("Hi"), "--toolcall-record=record").assert_outcomes(passed=1)
    result = run("@pytest.mark.toolcall\ndef test_it(): pass")
    result.stdout.fnmatch_lines(["*test_it.json has 1 unused*"])


def test_a_wider_fixture_cannot_go_live_in_a_replay(run, fake):
    source = """
@pytest.fixture(scope="module")
def shared():
    model.invoke("Hi")

@pytest.mark.toolcall
def test_it(shared):
    pass
"""
    run(source).stdout.fnmatch_lines(["*LiveCallError*"])
    assert fake.requests == []


def test_the_switch_forbids_live_calls_in_unmarked_tests(run, fake):
    source = """
def test_sync():
    model.batch(["a", "b"], return_exceptions=True)

@pytest.mark.asyncio
async def test_async():
    await model.abatch(["a", "b"], return_exceptions=True)
"""
    run(source, "--toolcall-forbid-live").assert_outcomes(failed=2)
    assert fake.requests == []
    run(source).assert_outcomes(passed=2)


def test_a_wrong_marker_argument_is_an_error(run):
    result = run("@pytest.mark.toolcall(mode='record')\ndef test_it(): pass")
    result.stdout.fnmatch_lines(["*takes only these*"])


def test_a_run_that_does_not_use_it_imports_nothing_of_toolcall(pytester):
    pytester.makeini(INI)
    pytester.makepyfile(
        """
        import sys
        def test_it(request):
            assert "pytest_toolcall" in sys.modules
            assert not {"toolcall", "pydantic"} & sys.modules.keys()
            assert not any("toolcall" in name for name in request.fixturenames)
        """
    )
    # The plugin that comes with langchain-core imports pydantic.
    pytester.runpytest_subprocess("-p", "no:langsmith_plugin").assert_outcomes(passed=1)


def test_it_loads_with_only_what_pytest_6_has(monkeypatch):
    def hookimpl(*, hookwrapper=False, tryfirst=False):
        return lambda function: function

    source = find_spec("pytest_toolcall").origin
    monkeypatch.setitem(sys.modules, "pytest", SimpleNamespace(hookimpl=hookimpl, register_assert_rewrite=str))
    hooks = runpy.run_path(source)
    item = SimpleNamespace(get_closest_marker=lambda name: None)
    hooks["pytest_runtest_setup"](item)
    hooks["pytest_fixture_setup"](SimpleNamespace(node=item))
    hooks["pytest_runtest_call"](item)
    assert list(hooks["pytest_runtest_makereport"](item)) == [None]


def test_changed_records_only_the_tests_that_no_longer_match(run, fake, pytester):
    run(SUITE, "--toolcall-record=changed").assert_outcomes(passed=4)
    before = recorded_files(pytester)
    fake.requests.clear()
    edited = SUITE.replace('"tear down"', '"clean up"')
    run(edited, "--toolcall-record=changed").assert_outcomes(passed=4)
    assert len(fake.requests) == 1
    assert [name for name, text in recorded_files(pytester).items() if text != before[name]] == ["test_sync.json"]
    run(edited).assert_outcomes(passed=4)


def test_a_mismatch_in_a_forgotten_task_fails_the_run(run):
    source = """
import asyncio

@pytest.mark.toolcall
@pytest.mark.asyncio
async def test_it():
    await asyncio.wait([asyncio.create_task(model.ainvoke("one"))])
"""
    run(source).stdout.fnmatch_lines(["*does not exist*", "*nobody read*"])
    run(source, "--toolcall-record=once").assert_outcomes(passed=1)
    run(source.replace("one", "two")).assert_outcomes(passed=1, errors=1)
