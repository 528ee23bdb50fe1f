"""Run ids: readable, safe as folder names, and the same for the same inputs."""

import hashlib
import json
import re
import unicodedata
from typing import Any

from .nodes import plain_json

SLUG_LENGTH = 48
HASH_DIGITS = 10  # 40 bits: a one in 20,000 chance of any clash among 10,000 runs of one label


def run_id(label: str, *identity: Any) -> str:
    """Name a run by a slug of `label` and a hash of `identity`, which holds JSON values or bytes."""
    ascii_label = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
    slug = re.sub(r"[^a-z0-9_]+", "-", ascii_label.lower())[:SLUG_LENGTH].strip("-_") or "run"
    digest = hashlib.sha256()
    for part in identity:
        is_bytes = isinstance(part, bytes)
        content = part if is_bytes else json.dumps(plain_json(part), sort_keys=True).encode()
        # Kind and length come first, so that different parts cannot run together into the same bytes.
        digest.update(f"{'bytes' if is_bytes else 'json'} {len(content)} ".encode() + content)
    return f"{slug}-{digest.hexdigest()[:HASH_DIGITS]}"
