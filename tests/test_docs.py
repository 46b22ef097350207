"""The README and the pages under docs/ name only files, headings, commands and options that exist."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from skytrail.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
CLI = typer.main.get_command(app)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return FENCED.sub("", text_of(page))


def links_of(page):
    """The text, file and anchor of each link within the repository."""
    for text, target in re.findall(r"\[([^]]*)]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = target.partition("#")
        yield text, (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def command_of(words):
    """The command that the words after `skytrail` name, and the words that are left."""
    command = CLI
    while words and hasattr(command, "get_command") and not words[0].startswith("-"):
        command = command.get_command(None, words[0])
        assert command is not None, f"there is no command {words[0]}"
        words = words[1:]
    return command, words


def all_commands(group=CLI, path=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if hasattr(command, "list_commands"):
            yield from all_commands(command, (*path, name))
        else:
            yield " ".join((*path, name))


@each_page
def test_links_lead_to_a_file_and_to_one_heading(page):
    for _, file, anchor in links_of(page):
        assert file.exists()
        assert not anchor or anchors_of(file).count(anchor) == 1, f"{file.name}#{anchor}"


@each_page
def test_a_link_to_code_names_what_that_file_defines(page):
    for text, file, _ in links_of(page):
        if file.suffix == ".py":
            module, name = text.strip("`").split(".")
            assert module == file.stem
            assert re.search(rf"^(def|class) {name}\b", text_of(file), re.MULTILINE), text


@each_page
def test_named_sources_benchmarks_and_scripts_exist(page):
    folders = "benchmarks|calibration|export|ground|hil|onboard|scripts|tests"
    paths = re.findall(rf"(?<![\w/.])(?:{folders})/[\w./*-]*[\w*]", text_of(page))
    paths += [f"benchmarks/{name}.py" for name in re.findall(r"-m benchmarks\.(\w+)", text_of(page))]
    assert [path for path in paths if not any(ROOT.glob(path))] == []


@each_page
def test_command_lines_parse(page):
    scripts = "".join(code for kind, code in FENCED.findall(text_of(page)) if kind in ("sh", "console"))
    start = r"(?:^ *|[$] |; do |=\S+ )"
    for line in re.findall(rf"{start}skytrail ([^;\n]+)", scripts.replace("\\\n", ""), re.MULTILINE):
        command, words = command_of(shlex.split(line, comments=True))
        given, unused, _ = command.make_parser(typer.Context(command)).parse_args(words)
        missing = [each.name for each in command.params if each.required and not given.get(each.name)]
        assert (unused, missing) == ([], []), line


@each_page
def test_commands_in_the_text_have_the_options_that_it_names(page):
    for line in re.findall(r"`skytrail ([^`]+)`", prose_of(page)):
        command, words = command_of(line.split())
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= {*known, "--help"}, line


def test_every_command_is_listed():
    listed = text_of(ROOT / "docs" / "commands.md")
    assert [name for name in all_commands() if f"[`{name}`]" not in listed] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {file for _, file, _ in links_of(PAGES[0])}
