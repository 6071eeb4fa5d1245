"""How a file's content is named: by the hash of its bytes, whatever its path."""

import hashlib
from functools import cache

DIGEST_LENGTH = 24


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:DIGEST_LENGTH]


def content_id(digest: str, dataset: str) -> str:
    """Give the key of a content within a dataset."""
    return f"{digest}-{_dataset_hash(dataset)}"


def digest_in(content_id: str) -> str:
    """Give the part of a content's key that is the same in every dataset."""
    return content_id[:DIGEST_LENGTH]


@cache
def _dataset_hash(dataset: str) -> str:
    return hashlib.sha256(dataset.encode()).hexdigest()[:8]
