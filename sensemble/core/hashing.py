"""Fingerprints and seeds that are the same on every machine."""

import hashlib
import json


def fingerprint(*parts: object) -> str:
    """A short digest of JSON-like values. The order of a mapping's keys counts."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def derive_seed(*parts: object) -> int:
    """A seed below 2**32 that depends on every part."""
    return int(fingerprint(*parts)[:8], 16)
