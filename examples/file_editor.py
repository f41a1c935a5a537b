"""An agent that edits files in one folder, with each provider's own kind of tool. It needs no key.

OpenAI gets its `apply_patch`, and Anthropic its text editor. A provider gets whatever is not its own as a function.
"""

import re
import tempfile
from pathlib import Path
from typing import Literal

from toolcall import AIMessage, tool
from toolcall.agent import create_agent
from toolcall.testing import FakeProvider
from toolcall.tools import ToolException

EDITOR = {"type": "text_editor_20250728", "name": "str_replace_based_edit_tool"}
PATCH = {"type": "apply_patch"}


class Folder:
    """The text files under `root`. What it cannot do is raised as a `ToolException`, for the model to read."""

    def __init__(self, root):
        self.root = Path(root).resolve()

    def locate(self, path):
        """Return where `path` leads once links are followed, if that is inside the folder."""
        if "\0" in path:
            raise ToolException("A path cannot have a null character.")
        found = (self.root / path).resolve()
        if not found.is_relative_to(self.root):
            raise ToolException(f"{path} is outside the folder. Use a path relative to it.")
        return found

    def read(self, path):
        try:
            return self.locate(path).read_bytes().decode()
        except (OSError, UnicodeError):
            raise ToolException(f"There is no text file at {path}.") from None

    def write(self, path, text):
        file = self.locate(path)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
        except OSError as error:
            raise ToolException(f"{path} cannot be written: {error.strerror}.") from None

    def delete(self, path):
        self.read(path)
        self.locate(path).unlink()

    def view(self, path):
        """Return a folder's names, or a file's lines with their numbers."""
        if self.locate(path).is_dir():
            return sorted(child.name for child in self.locate(path).iterdir())
        return [f"{number}: {line}" for number, line in enumerate(self.read(path).splitlines(), 1)]


def replace_once(text, old, new):
    start = text.find(old)
    if start < 0 or start != text.rfind(old):
        raise ToolException("The text to replace must occur exactly once. View the file, and quote more of it.")
    return text.replace(old, new)


def insert(text, after_line, new):
    lines = text.splitlines(keepends=True)
    if not 0 <= after_line <= len(lines):
        raise ToolException(f"insert_line must be from 0 to {len(lines)}.")
    before = "".join(lines[:after_line])
    after = "".join(lines[after_line:])
    return whole_lines(before) + whole_lines(new) + after


def patch(text, diff):
    """Apply a diff whose hunks start with `@@`, and whose lines start with a space, `-` or `+`."""
    text = "\n" + whole_lines(text)  # So that a hunk matches only from the start of a line.
    for hunk in re.split(r"^@@.*\n", diff, flags=re.MULTILINE):
        lines = [line or " " for line in hunk.splitlines()]
        old = "".join(f"{line[1:]}\n" for line in lines if line[0] in " -")
        new = "".join(f"{line[1:]}\n" for line in lines if line[0] in " +")
        if old != new:
            text = replace_once(text, f"\n{old}", f"\n{new}")
    return text[1:]


def whole_lines(text):
    return text.removesuffix("\n") + "\n" if text else ""


def file_agent(model, root):
    """Return an agent that can change only what is under `root`. It is the same for every provider."""
    folder = Folder(root)

    @tool(EDITOR["name"], sequential=True, handle_tool_error=True)
    def edit(
        command: Literal["view", "create", "str_replace", "insert"],
        path: str,
        view_range: tuple[int, int] = (1, -1),
        file_text: str = "",
        old_str: str = "",
        new_str: str = "",
        insert_line: int = 0,
        insert_text: str = "",
    ) -> str:
        """View a file or folder, create a file, replace old_str with new_str, or insert text after a line."""
        match command:
            case "view":
                first, last = view_range
                return "\n".join(folder.view(path)[first - 1 : None if last == -1 else last])
            case "create":
                folder.write(path, file_text)
            case "str_replace":
                folder.write(path, replace_once(folder.read(path), old_str, new_str))
            case "insert":
                folder.write(path, insert(folder.read(path), insert_line, insert_text))
        return "Done."

    @tool(sequential=True, handle_tool_error=True)
    def apply_patch(type: Literal["create_file", "update_file", "delete_file"], path: str, diff: str = "") -> str:
        """Create, update or delete a file. Each line of the diff starts with @@, a space, - or +."""
        match type:
            case "create_file":
                folder.write(path, patch("", diff))
            case "update_file":
                folder.write(path, patch(folder.read(path), diff))
            case "delete_file":
                folder.delete(path)
        return "Done."

    prompt = "You edit the files in one folder. Give paths relative to it."
    return create_agent(model, [edit, EDITOR, apply_patch, PATCH], system_prompt=prompt)


def asks_for(name, **args):
    return AIMessage(tool_calls=[{"name": name, "args": args}])


# What each fake answers. With a key, pass the model string to `file_agent` in place of `fake.model(...)`.
VIEW = asks_for(EDITOR["name"], command="view", path="menu.txt")
REPLACE = asks_for(EDITOR["name"], command="str_replace", path="menu.txt", old_str="Tea 2", new_str="Tea 3")
UPDATE = asks_for("apply_patch", type="update_file", path="menu.txt", diff="@@\n Coffee 4\n-Tea 2\n+Tea 3\n")
SCRIPTS = {
    "openai:gpt-6.1-sol": [VIEW, UPDATE, "Tea now costs 3."],
    "anthropic:claude-sonnet-5-5": [VIEW, REPLACE, "Tea now costs 3."],
    "mistral:mistral-large-latest": [VIEW, REPLACE, "Tea now costs 3."],
}

if __name__ == "__main__":
    for name, script in SCRIPTS.items():
        with tempfile.TemporaryDirectory() as root, FakeProvider(script) as fake:
            menu = Path(root, "menu.txt")
            menu.write_bytes(b"Coffee 4\nTea 2\n")
            state = file_agent(fake.model(name), root).invoke({"messages": "Raise the price of tea by 1."})

            kinds = [definition.get("type", "function") for definition in fake.requests[0].body["tools"]]
            print(f"{name} was given {kinds}: {state['messages'][-1].text}")
            assert menu.read_text() == "Coffee 4\nTea 3\n"
