"""Coverage-guided fuzzing of the parsers. Needs ``pip install atheris``.

python -m fuzz.parsers -max_total_time=300
"""

import sys

import atheris

with atheris.instrument_imports(include=["canonbot.core"]):
    from tests.invariants import CHECKS


def check(data):
    if data:
        CHECKS[data[0] % len(CHECKS)](data[1:].decode("utf-8", "replace"))


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
