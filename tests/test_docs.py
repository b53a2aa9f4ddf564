"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from plantsense.cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def over(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda p: p.relative_to(ROOT).as_posix())


@over([page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))])
def test_examples_run(page, cli, in_demo):
    names = {}
    for language, text in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(text, str(page), "exec"), names)
            continue
        for line in re.findall(r"^\$ plantsense (.*)", text.replace("\\\n", ""), re.MULTILINE):
            result = cli(*shlex.split(line, comments=True))
            assert result.code == 0, f"{line}\n{result.err}"


@over(PAGES)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def options_of(command):
    for inner in getattr(command, "commands", {}).values():
        yield from options_of(inner)
    yield from (name for p in command.params for name in p.opts if name.startswith("--"))


def test_the_command_reference_has_every_option():
    text = (ROOT / "docs/reference/commands.md").read_text("utf-8")
    assert set(options_of(get_command(app))) == set(re.findall(r"--[a-z][a-z-]+", text)) - {
        "--help",
        "--month-first",
        "--no-browser",
        "--sign-only",
    }
