"""The backend builds on private names of numba's. These tests fail when it changes them."""

import logging
import os
import pwd
import shutil
import subprocess
import sys
import time

import pytest

from passonce import precompile
from passonce_kernels.compiler import cache
from passonce_kernels.compiler.backend import subroutines
from passonce_kernels.compiler.jit import NotCached, cached_only, kernel, routine, step
from passonce_kernels.compiler.signatures import signature

CALLER = "from passonce_kernels.callee import answer, step\n@step\ndef ask():\n    return answer() + {}"
CALLEE = "from passonce_kernels.compiler.jit import step\n@step\ndef answer():\n    return {}"
PROGRAM = """
import sys
from passonce_kernels.caller import ask
print(ask(), int("numba" not in sys.modules))
"""


@pytest.fixture
def run(tmp_path):
    """The sum of two numbers, and whether its caller came from the cache, with no import of numba."""
    package = shutil.copytree(cache.PACKAGE, tmp_path / "passonce_kernels", ignore=shutil.ignore_patterns("*.pyc"))

    def run(in_caller, in_callee, program=PROGRAM):
        (package / "caller.py").write_text(CALLER.format(in_caller))
        (package / "callee.py").write_text(CALLEE.format(in_callee))
        environment = os.environ | {"PASSONCE_CACHE": str(tmp_path / "cache")}
        printed = subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path, env=environment)
        return tuple(map(int, printed.split()))

    return run


def test_the_cache_is_used_and_notices_an_edit_to_a_callee_in_another_file(run):
    assert [run(10, 1), run(10, 1), run(10, 2)] == [(11, 0), (11, 1), (12, 0)]


def test_a_program_that_runs_during_an_upgrade_stores_no_old_code_for_the_new(run):
    upgrade = f"open('passonce_kernels/callee.py', 'w').write({CALLEE.format(2)!r})\nprint"
    assert [run(10, 1, PROGRAM.replace("print", upgrade)), run(10, 2)] == [(11, 0), (12, 0)]


@pytest.mark.parametrize("damage", [lambda data: data[:2048] + bytes(4096) + data[6144:], lambda data: data[:9]])
def test_a_damaged_file_is_compiled_again_and_mended(run, tmp_path, damage):
    run(10, 1)
    for path in (tmp_path / "cache").iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert [run(10, 1), run(10, 1)] == [(11, 0), (11, 1)]


def test_a_user_with_no_home_folder_needs_only_name_a_cache_or_do_without(monkeypatch, tmp_path):
    def double(number):
        return 2 * number

    for name in ("HOME", "XDG_CACHE_HOME", "PASSONCE_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    assert kernel(double)(2) == 4 and not list(tmp_path.iterdir())
    monkeypatch.setenv("PASSONCE_CACHE", str(tmp_path))
    assert kernel(double)(2) == 4 and len(list(tmp_path.iterdir())) == 1


def test_a_subroutine_is_typed_once_and_assembled_only_in_its_kernel(monkeypatch, tmp_path):
    skipped = []
    for name in ("_optimize_final_module", "_finalize_final_module"):
        own = getattr(subroutines._Unassembled, name)
        monkeypatch.setattr(subroutines._Unassembled, name, lambda self, own=own: skipped.append(own) or own(self))
    monkeypatch.setenv("PASSONCE_CACHE", str(tmp_path))
    square = routine(lambda number: number * number)
    assert kernel(lambda: square(3) + square(4))() == 25
    assert len(skipped) == 2 * len(set(skipped)) == 4  # the kernel is a subroutine of its entry


def test_a_first_use_says_that_it_compiles_and_a_later_one_does_not(monkeypatch, tmp_path, caplog):
    def triple(number):
        return 3 * number

    monkeypatch.setenv("PASSONCE_CACHE", str(tmp_path))
    monkeypatch.setattr("passonce_kernels.compiler.jit.REPORT_SECONDS", 0)
    with cached_only(), pytest.raises(NotCached):
        step(triple)(2)
    assert step(triple)(2) == 6 and "triple, once for this machine" in caplog.text
    caplog.clear()
    with cached_only():
        assert step(triple)(2) == 6 and not caplog.text


def test_a_process_that_is_stuck_compiling_holds_up_another_only_for_a_while(monkeypatch, tmp_path):
    monkeypatch.setenv("PASSONCE_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "PATIENCE", 0.3)
    negate = step(lambda number: -number)
    hold = "import fcntl, sys; fcntl.lockf(file := open(sys.argv[1], 'a'), fcntl.LOCK_EX); print(flush=True); input()"
    symbol = cache.symbol_for(negate.name, negate.sources, signature((2,)))
    command = [sys.executable, "-c", hold, f"{tmp_path}/{symbol}.lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        start = time.monotonic()
        assert negate(2) == -2 and time.monotonic() - start >= 0.3
        other.communicate(b"\n")
    assert not list(tmp_path.glob("*.lock"))


def test_helpers_fill_the_cache_and_tell_of_their_progress(monkeypatch, tmp_path, caplog):
    """All but one kernel is there already, to be quick."""
    precompile.prepare(jobs := [("score",)], "scores")
    for path in cache.cache_folder().glob("passonce_kernels.*"):
        if "find_drift" not in path.name and path.suffix != ".lock":
            (tmp_path / path.name).symlink_to(path)
    monkeypatch.setenv("PASSONCE_CACHE", str(tmp_path))
    with caplog.at_level(logging.INFO):
        precompile.fill_cache(jobs, "scores")
    assert "compiling scores, once for this machine: 0 of 1 parts" in caplog.text
    assert len(list(tmp_path.glob("*.find_drift-*"))) == 1


def test_the_first_answer_needs_no_kernel_but_those_that_are_compiled_first():
    program = """if True:
        from passonce import Model, precompile
        from passonce_kernels.compiler import linker
        count = lambda: len(linker._addresses)
        precompile.prepare(precompile.FIRST_ANSWER, "the first answer")
        before, model = count(), Model()
        model.learn(["win a free prize", "see you at lunch"], ["spam", "ham"])
        model.predict("claim your free prize")
        assert count() == before > 0
    """
    subprocess.run([sys.executable, "-c", program], check=True)
