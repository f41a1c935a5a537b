"""The models that the installed SDKs list. Mistral's, Cohere's and Amazon's list none."""

import ast
import inspect
import re
from typing import get_args

from anthropic._data.deprecated_models import DEPRECATED_MODELS
from anthropic.types import Model as ClaudeModel
from google.genai.interactions import Model as GoogleModel
from openai.types import ResponsesModel
from openai.types.shared import all_models, chat_model, responses_model


def names_in(model_type):
    """The strings in a union of literals."""
    if isinstance(model_type, str):
        return [model_type]
    return [name for member in get_args(model_type) for name in names_in(member)]


def deprecated_in(module):
    """The names that a module of OpenAI's SDK lists in the text after a type, under "Deprecated values"."""
    nodes = ast.walk(ast.parse(inspect.getsource(module)))
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    lists = [text.partition("Deprecated values")[2] for text in texts]
    return re.findall(r'"([^"\s]+)"', "".join(lists))


CLAUDE = names_in(ClaudeModel)
GPT = names_in(ResponsesModel)
GOOGLE = names_in(GoogleModel)
DEPRECATED = {
    *DEPRECATED_MODELS,
    *deprecated_in(chat_model),
    *deprecated_in(responses_model),
    *deprecated_in(all_models),
}
CURRENT = {*CLAUDE, *GPT, *GOOGLE} - DEPRECATED
