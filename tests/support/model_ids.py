"""The model ids that the providers' installed SDKs list, less those with an announced end."""

import inspect
from typing import Literal, get_args, get_origin

from anthropic.resources.messages import DEPRECATED_MODELS
from anthropic.types import Model
from openai.types.shared import ResponsesModel, chat_model, responses_model


def _literals(union):
    return [value for member in get_args(union) if get_origin(member) is Literal for value in get_args(member)]


def current_anthropic_ids():
    return [model_id for model_id in _literals(Model) if model_id not in DEPRECATED_MODELS]


def current_openai_ids():
    # The SDK says which are deprecated only in the text below each type.
    notes = "".join(
        inspect.getsource(module).partition("Deprecated values:")[2] for module in (chat_model, responses_model)
    )
    return [model_id for model_id in dict.fromkeys(_literals(ResponsesModel)) if f'"{model_id}"' not in notes]
