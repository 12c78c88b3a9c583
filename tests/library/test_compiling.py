import os
import shutil
import subprocess
import sys

import pytest

from passonce_kernels.compiler import jit

CALLER = "from passonce_kernels.callee import answer, step\n@step\ndef ask():\n    return answer() + {}"
CALLEE = "from passonce_kernels.compiler.jit import step\n@step\ndef answer():\n    return {}"
PROGRAM = """
from passonce_kernels.caller import answer, ask
print(ask(), len(ask.stats.cache_hits), len(answer.stats.cache_hits))
"""


@pytest.fixture
def run(tmp_path):
    """The sum of two numbers, and whether its caller and its callee came from the cache."""
    package = shutil.copytree(jit.PACKAGE, tmp_path / "passonce_kernels", ignore=shutil.ignore_patterns("__pycache__"))

    def run(in_caller, in_callee):
        (package / "caller.py").write_text(CALLER.format(in_caller))
        (package / "callee.py").write_text(CALLEE.format(in_callee))
        environment = os.environ | {"PASSONCE_CACHE": str(tmp_path / "cache")}
        printed = subprocess.check_output([sys.executable, "-B", "-c", PROGRAM], cwd=tmp_path, env=environment)
        return tuple(map(int, printed.split()))

    return run


def test_the_cache_is_used_and_notices_an_edit_to_a_callee_in_another_file(run):
    assert [run(10, 1), run(10, 1), run(10, 2)] == [(11, 0, 0), (11, 1, 0), (12, 0, 0)]


def test_an_edited_caller_is_compiled_around_its_cached_callee(run):
    assert [run(10, 1), run(20, 1), run(20, 1)] == [(11, 0, 0), (21, 0, 1), (21, 1, 0)]
