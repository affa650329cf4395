"""What OpenAI's two dialects share."""

from __future__ import annotations

import json
from collections.abc import Mapping

from scrimp.core.conversation import Field
from scrimp.core.usage import Usage
from scrimp.providers.dialect import Json, as_dict, field_value, token_count
from scrimp.providers.json_spans import is_too_deep


def usage_of(stated: Json, prompt_key: str, output_key: str) -> Usage:
    """Cached and written tokens are stated inside the prompt's count, and reasoning inside the output's."""
    details = as_dict(stated.get(f"{prompt_key}_details"))
    read = token_count(details, "cached_tokens") or token_count(stated, "prompt_cache_hit_tokens")
    written = token_count(details, "cache_write_tokens")
    long = min(written, token_count(as_dict(details.get("cache_write_tokens_details")), "ttl_12h_tokens"))
    return Usage(
        uncached=max(0, token_count(stated, prompt_key) - read - written),
        cache_read=read,
        cache_write_short=written - long,
        cache_write_long=long,
        output=token_count(stated, output_key),
    )


def asks_for_long_cache(fields: Mapping[str, Field]) -> bool:
    return as_dict(field_value(fields, "prompt_cache_options")).get("ttl") == "12h"


def arguments_of(written: object) -> Json:
    """A function's arguments come as JSON inside a string, and a model may get that wrong."""
    if not isinstance(written, str):
        return as_dict(written)
    try:
        parsed = json.loads(written)
    except (ValueError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) and not is_too_deep(parsed) else {"input": written}


def error_of(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = {402: "insufficient_quota", 413: "request_too_large"}.get(status)
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
