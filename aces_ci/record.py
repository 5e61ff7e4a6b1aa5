"""The base of everything that is stored or published, and its identity."""

import hashlib
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json


class Record(BaseModel):
    # Building validators on first use keeps a scan from paying for the live-run types.
    model_config = ConfigDict(
        defer_build=True,
        hide_input_in_errors=True,
        validate_by_name=True,
        serialize_by_alias=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )


class FrozenRecord(Record):
    """A record that a stage returns, and no later one changes."""

    model_config = ConfigDict(frozen=True)


def digest(*parts: Any) -> str:
    """Identifies plain data, records and dataclasses by content. Mappings count in their own order."""
    return hashlib.sha256(to_json(parts, bytes_mode="base64")).hexdigest()[:32]
