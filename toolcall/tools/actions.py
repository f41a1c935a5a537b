"""The actions behind a declaration of a computer or a browser. Each is called, and paired, as a tool of its own name.

Such a declaration does not list them, yet every provider has to know which functions stand in for it. The sources are
the member names in Anthropic's SDK, and Google's guide to computer use.
"""

import re
from collections.abc import Iterable

from .._internal.json import JSON
from .declarations import kind_of


def _names(*lines: str) -> tuple[str, ...]:
    return tuple(name for line in lines for name in line.split())


_CLAUDE_POINTER_AND_KEYS = _names(
    "screenshot zoom left_click right_click middle_click double_click triple_click left_click_drag",
    "left_mouse_down left_mouse_up mouse_move scroll type key hold_key wait",
)
_CLAUDE_OFF_BY_DEFAULT = _names("file_upload javascript_exec read_console read_network")
_CLAUDE_TOOLSETS = {
    "computer": (*_CLAUDE_POINTER_AND_KEYS, "cursor_position"),
    "browser": (
        *_CLAUDE_POINTER_AND_KEYS,
        *_CLAUDE_OFF_BY_DEFAULT,
        *_names("navigate list_tabs new_tab switch_tab close_tab"),
        *_names("read_page get_page_text find form_input scroll_to hover"),
    ),
}

# What Gemini's models had until 3.5, in any environment.
GEMINI_FIRST_ACTIONS = _names(
    "open_web_browser click_at hover_at type_text_at scroll_document scroll_at wait_5_seconds",
    "go_back go_forward search navigate key_combination drag_and_drop",
)
_GEMINI_ANYWHERE = _names("click type drag_and_drop wait press_key take_screenshot")
_GEMINI_DESKTOP = _GEMINI_ANYWHERE + _names(
    "double_click triple_click middle_click right_click mouse_down mouse_up move key_down key_up hotkey scroll"
)
_GEMINI_ENVIRONMENTS = {
    "ENVIRONMENT_DESKTOP": _GEMINI_DESKTOP,
    "ENVIRONMENT_MOBILE": _GEMINI_ANYWHERE + _names("open_app list_apps long_press go_back"),
}
# A model's name does not always tell which actions it has, so the first ones are accepted from any model. `search` is
# not, as that is more likely to be a function of the caller's.
_GEMINI_BROWSER = _GEMINI_DESKTOP + tuple(name for name in GEMINI_FIRST_ACTIONS if name != "search")
GEMINI_ACTIONS = frozenset(GEMINI_FIRST_ACTIONS).union(*_GEMINI_ENVIRONMENTS.values())


def actions_of(declaration: JSON) -> tuple[str, ...]:
    """Return the names of the actions that a declaration turns on. Most declarations have none."""
    toolset = claude_toolset(declaration)
    if toolset is not None:
        configs = declaration.get("configs") or {}
        return tuple(name for name in _CLAUDE_TOOLSETS[toolset] if _is_enabled(name, configs))
    settings = gemini_computer(declaration)
    if settings is not None:
        return not_excluded(_GEMINI_ENVIRONMENTS.get(environment_of(settings), _GEMINI_BROWSER), settings)
    return ()


def declared_actions(tools: Iterable[object]) -> list[str]:
    """Return the actions of all the declarations among `tools`. A model may call them whatever else is hidden."""
    return [name for tool in tools if isinstance(tool, dict) for name in actions_of(tool)]


def claude_toolset(declaration: JSON) -> str | None:
    """Return the `toolset_name` of a declaration's calls, if it is one of Claude's toolsets."""
    match = re.fullmatch(r"(computer|browser)_toolset_\d{8}", kind_of(declaration))
    return match[1] if match else None


def gemini_computer(declaration: JSON) -> JSON | None:
    """Return the settings in a declaration of Gemini's computer use, or `None` for any other declaration."""
    match declaration:
        case {"computerUse": dict(settings)} | {"computer_use": dict(settings)}:
            return settings
    return None


def environment_of(settings: JSON) -> str:
    """Return the environment of Gemini's computer use, which may be given as the SDK's enum."""
    environment: str = settings.get("environment") or "ENVIRONMENT_BROWSER"
    return environment.upper()


def not_excluded(actions: tuple[str, ...], settings: JSON) -> tuple[str, ...]:
    """Return those `actions` that the settings of Gemini's computer use leave on, each once."""
    excluded = settings.get("excludedPredefinedFunctions") or settings.get("excluded_predefined_functions") or ()
    return tuple(name for name in dict.fromkeys(actions) if name not in excluded)


def _is_enabled(name: str, configs: JSON) -> bool:
    config = configs.get(name) or {}
    enabled = config.get("enabled")
    if enabled is None:
        return name not in _CLAUDE_OFF_BY_DEFAULT
    return bool(enabled)
