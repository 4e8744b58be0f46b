"""Cases on which the entry points still disagree. The list only shrinks."""

from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    known = Path(__file__).with_name("known_to_disagree.txt").read_text().splitlines()
    for item in items:
        if item.name in known:
            item.add_marker(pytest.mark.xfail(strict=False))
