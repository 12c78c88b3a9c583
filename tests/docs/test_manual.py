"""The manual's commands are run, and must print what it shows.

Each page gets an empty folder, a Redis and a server. In a `console` block, a command starts with `$ `, and goes on
after a backslash, in an open quote, or through a here-document. In its output, `...` stands for anything.
"""

import doctest
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.docs import reference
from tests.processes import PASSONCE

ROOT = Path(__file__).parents[2]
PAGES = {str(path.relative_to(ROOT)): path for path in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]}
PASSING = re.compile(r"\d{8}T\d{6}-[0-9a-f]{8}|\d{4}-\d\d-\d\dT[\d:.+]+|\b\d{13}-\d+\b")  # ids and times
COMPILING = re.compile(r"^compiling .*once for this machine.*\n", re.MULTILINE)
DECIMAL = re.compile(r"(-?\d+\.\d+(?:e-?\d+)?)")


def pages_with(text):
    return [name for name, path in PAGES.items() if text in path.read_text()]


def is_whole(command):
    if here := re.search(r"<<\s*['\"]?(\w+)", command):
        return f"\n{here[1]}\n" in command
    try:
        shlex.split(command, comments=True)
    except ValueError:
        return False
    return not command.rstrip().endswith(("\\", "|"))


def session(page):
    """Each command, and what it is shown to print."""
    for block in re.findall(r"^```console\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            lines = entry.splitlines(keepends=True)
            count = next(n for n in range(1, len(lines) + 1) if is_whole("".join(lines[:n])))
            yield "".join(lines[:count]), "".join(lines[count:])


def agrees(shown, printed):
    """Spaces do not count, and decimals need only be close, since another CPU may round otherwise."""
    shown, printed = (re.sub(r"\s+", "", PASSING.sub("ID", text)) for text in (shown, printed))
    parts = DECIMAL.split(shown)
    pattern = DECIMAL.pattern.join(re.escape(part).replace(r"\.\.\.", ".*?") for part in parts[::2])
    if not (found := re.fullmatch(pattern, printed)):
        return False
    return all(float(a) == pytest.approx(float(b), rel=1e-4) for a, b in zip(parts[1::2], found.groups()))


@pytest.mark.parametrize("page", pages_with("```console"))
def test_the_commands_print_what_is_shown(page, serve, broker, tmp_path):
    text = PAGES[page].read_text()
    commands, shown = zip(*session(text))
    script = f'redis-cli() {{ command redis-cli -u {broker.url} "$@"; }}\n'
    script += "".join(f"{command}printf '\\0'\n" for command in commands)
    if "localhost:8000" in script:
        script = script.replace("localhost:8000", f"localhost:{serve('--redis', broker.url).port}")
    script = script.replace("redis://localhost:6379", broker.url).replace("redis://localhost", broker.url)
    environment = os.environ | {"PATH": f"{Path(PASSONCE).parent}:{os.environ['PATH']}", "no_proxy": "localhost"}
    done = subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    for command, wanted, printed in zip(commands, shown, done.stdout.decode().split("\0")[:-1], strict=True):
        assert agrees(wanted, COMPILING.sub("", printed)), f"$ {command}{printed}"


@pytest.mark.parametrize("page", pages_with("\n>>> "))
def test_the_python_prints_what_is_shown(page, serve, broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = re.sub(r"^```.*", "", PAGES[page].read_text(), flags=re.MULTILINE)
    if "localhost:8000" in text or "passonce_client" in text:
        text = text.replace("localhost:8000", f"localhost:{serve('--redis', broker.url).port}")
    text = text.replace("redis://localhost:6379", broker.url).replace("redis://localhost", broker.url)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(doctest.DocTestParser().get_doctest(text, {}, page, page, 0)).failed


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", PAGES[page].read_text(), flags=re.DOTALL | re.MULTILINE)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], anchor


@pytest.mark.parametrize("page", reference.PAGES, ids=lambda page: page.name)
def test_the_reference_is_what_the_code_says(page):
    assert page.read_text() == reference.renewed(page), "run `make docs`"


def test_the_manual_stays_short():
    assert sum(len(path.read_text().split()) for name, path in PAGES.items() if name != "CHANGELOG.md") < 20_000
