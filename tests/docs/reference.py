"""Writes the generated parts of docs/reference from the code: `make docs`.

A page holds each part between `<!-- generated: NAME -->` and `<!-- end -->`. The words come from click's help texts,
the OpenAPI schema, and the comment beside or above each spec key and limit.
"""

import inspect
import json
import re
import tempfile
from contextlib import closing
from pathlib import Path

import click
import msgspec

from passonce import cli, learners, limits
from passonce.cli.options import FLAGS
from passonce.server.models import Models
from passonce.server.routes import api, openapi
from passonce.server.settings import Settings
from passonce.spec import Spec

PAGES = sorted((Path(__file__).parents[2] / "docs" / "reference").glob("*.md"))
PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
COMMENTED = re.compile(r"^(?: *# (.*)\n)? *(\w+)(?::| =).*?(?:  # (.*))?$", re.MULTILINE)


def commands():
    for name in cli.COMMANDS:
        command = cli.main.get_command(None, name)
        usage = " ".join([name, *(each.metavar for each in command.params if isinstance(each, click.Argument))])
        reads = " It takes the [reading options](#reading-options)." * any(p.name == "label" for p in command.params)
        yield f"## {name}\n\n`passonce {usage}`: {_line(command.help)}{reads}\n"
        if options := [_option(p) for p in command.params if isinstance(p, click.Option) and p.name not in FLAGS]:
            yield "\n".join(options) + "\n"


def reading():
    return (_option(option) for option in cli.main.get_command(None, "inspect").params if option.name in FLAGS)


def routes():
    with tempfile.TemporaryDirectory() as folder, closing(Models(Settings(Path(folder)))) as models:
        paths = api.build(models, None).openapi()["paths"]
    for path, methods in paths.items():
        for method, route in methods.items():
            query = [f"`{p['name']}`" for p in route.get("parameters", []) if p["in"] == "query"]
            takes = f" Takes {', '.join(query)}." if query and path.startswith("/models") else ""
            about = _line(route.get("description") or f"{route['summary']}.")
            yield f"- `{method.upper()} {re.sub(r'{(.+?)}', lambda part: part[1].upper(), path)}`: {about}{takes}"


def parameters():
    return (f"- `{name}`: {about}" for name, (about, _) in openapi.PARAMETERS.items() if name not in FLAGS)


def specs():
    users = {}
    for name in learners.LEARNERS:
        for kind in reversed(type(learners.parse_spec({"learner": name})).__mro__):
            if issubclass(kind, Spec):
                users.setdefault(kind, []).append(name)
    for kind, names in users.items():
        yield f"## {'Every learner' if kind is Spec else ', '.join(f'`{name}`' for name in names)}\n"
        comments = _comments(kind)
        for field in msgspec.structs.fields(kind):
            if field.name in kind.__annotations__:
                default = "" if field.default in (None, msgspec.NODEFAULT) else f" (`{json.dumps(field.default)}`)"
                yield f"- `{field.encode_name}`{default}: {comments[field.name]}"
        yield ""


def stated_limits():
    yield "| what | limit |\n|---|--:|"
    for name, comment in _comments(limits).items():
        value = getattr(limits, name)
        unit = next((unit for unit in (2**20, 10**6) if name.endswith("BYTES") and value % unit == 0), None)
        yield f"| {comment} | {f'{value // unit:,} MB' if unit else f'{value:,}'} |"


PARTS = {part.__name__: part for part in (commands, reading, routes, parameters, specs, stated_limits)}


def renewed(page):
    return PART.sub(lambda found: found[1] + "\n".join(PARTS[found[2]]()).strip() + "\n" + found[3], page.read_text())


def _option(option):
    names = "/".join([option.opts[0], *option.secondary_opts])
    value = option.metavar or "|".join(getattr(option.type, "choices", ())) or option.name.split("_")[-1].upper()
    default = f" (`{option.default}`)" if type(option.default) in (str, int) and option.show_default else ""
    return f"- `{names if option.is_flag else f'{names} {value}'}`{default}: {_line(option.help or '')}".rstrip(": ")


def _comments(source):
    found = COMMENTED.findall(inspect.getsource(source))
    return {name: beside or above for above, name, beside in found if beside or above}


def _line(text):
    return " ".join(text.split())


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(renewed(page))
