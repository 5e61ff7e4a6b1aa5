"""Fails where a function is too branchy by radon's count: python -m tests.complexity"""

import sys
from pathlib import Path

from radon.complexity import add_inner_blocks, cc_visit
from radon.visitors import Function

MOST = 15
SOURCE = Path(__file__).parents[1] / "aces_ci"


def too_complex():
    for file in sorted(SOURCE.rglob("*.py")):
        for block in add_inner_blocks(cc_visit(file.read_text(encoding="utf-8"))):
            if isinstance(block, Function) and block.complexity > MOST:
                yield f"{file}:{block.lineno}: {block.name} has a complexity of {block.complexity}, over {MOST}."


if __name__ == "__main__":
    sys.exit("\n".join(too_complex()) or None)
