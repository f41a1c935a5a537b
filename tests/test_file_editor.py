"""The file-editing example, against the fakes."""

import runpy

import pytest

from tests.adapters.wires import objects
from tests.test_examples import EXAMPLES
from toolcall.testing import PROVIDERS, FakeProvider

example = runpy.run_path(str(EXAMPLES / "file_editor.py"))
MENU = "Coffee 4\nTea 2\n"


def edit(command, path="menu.txt", **args):
    return example["asks_for"]("str_replace_based_edit_tool", command=command, path=path, **args)


def patch(kind, path="menu.txt", **args):
    return example["asks_for"]("apply_patch", type=kind, path=path, **args)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/menu.txt").write_text(MENU)
    return tmp_path / "work"


def run(model, root, *replies):
    """The results of the replies' calls, and the last request."""
    with FakeProvider([*replies, "Done."]) as fake:
        state = example["file_agent"](fake.model(model), root).invoke({"messages": "Go"})
    return [message for message in state["messages"] if message.type == "tool"], fake.requests[-1].body


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_same_agent_edits_on_every_provider(provider, root):
    results, body = run(
        provider,
        root,
        edit("str_replace", old_str="Tea 2", new_str="Tea 3"),
        patch("update_file", diff="@@\n-Coffee 4\n+Coffee 5\n@@\n Tea 3\n+Cake 6\n"),
        edit("insert", insert_line=0, insert_text="Menu"),
        patch("create_file", "notes/new.txt", diff="+One\n+Two\n"),
        edit("create", "old.txt", file_text="Old"),
        patch("delete_file", "old.txt"),
        edit("view", view_range=[2, 3]),
        edit("view", "."),
    )
    assert [result.text for result in results] == [*["Done."] * 6, "2: Coffee 5\n3: Tea 3", "menu.txt\nnotes"]
    assert (root / "menu.txt").read_text() == "Menu\nCoffee 5\nTea 3\nCake 6\n"
    assert (root / "notes/new.txt").read_text() == "One\nTwo\n"

    own_kinds = {"apply_patch", "apply_patch_call", "apply_patch_call_output", "text_editor_20250728"}
    sent = {str(node.get("type")) for node in objects(body)} & own_kinds
    expected = {"openai": own_kinds - {"text_editor_20250728"}, "anthropic": {"text_editor_20250728"}}
    assert sent == expected.get(provider, set())


@pytest.mark.parametrize("model", example["SCRIPTS"])
def test_nothing_outside_the_folder_is_read_or_changed(model, root):
    outside = root.parent / "outside.txt"
    outside.write_text("Keep\n")
    (root / "link.txt").symlink_to(outside)
    replies = []
    for path in ["../outside.txt", str(outside), "link.txt"]:
        replies += [edit("view", path), edit("create", path, file_text="Changed"), patch("delete_file", path)]
    results, _ = run(model, root, *replies)
    assert ["is outside the folder" in result.text for result in results] == [True] * 9
    assert outside.read_text() == "Keep\n"


def test_an_edit_that_does_not_fit_changes_nothing(root):
    results, _ = run(
        "openai",
        root,
        edit("str_replace", old_str="e", new_str="a"),
        edit("str_replace", new_str="a"),
        edit("insert", insert_line=9, insert_text="a"),
        edit("view", "missing.txt"),
        edit("create", "menu.txt/inner.txt"),
        patch("update_file", diff="@@\n-Coffee 4\n+Coffee 5\n@@\n-ea 2\n+ea 3\n"),
    )
    assert [result.status for result in results] == ["error"] * 6
    assert (root / "menu.txt").read_text() == MENU
