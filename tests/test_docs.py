"""Follows each page as a reader would. Its `make`, `pip` and `docker` lines are left to tests/deploy and to CI."""

import json
import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import click
import pytest

from cellprint_stream.cli.main import main
from cellprint_stream.kafka.connection import MATCHES
from tests.support.commands import cellprint
from tests.support.workers import Process, on, records

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
LOCAL_BROKER, API = "--broker 127.0.0.1:9092", "http://127.0.0.1:8070"
# These stand for the reader's own cluster or data, or never end, so only their options are checked.
NOT_RUN = re.compile(r"kafka:9092|reality\.csv|foursquare\.csv|^cellprint demo")


def examples(page):
    for language, block in re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        lines = block.replace("\\\n", " ").splitlines()
        yield from [(language, block)] if language == "python" else [(language, line) for line in lines]


def runnable(page):
    return [
        (kind, text)
        for kind, text in examples(page)
        if kind == "python" or re.match(r"(\w+=\$\()?cellprint |curl ", text)
    ]


def check_options(words):
    command, context = main, click.Context(main)
    while isinstance(command, click.Group):
        command, words = command.get_command(context, words[0]), words[1:]
    known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
    assert {word for word in words if word.startswith("--")} <= known


class Reader:
    def __init__(self, request, background):
        self.request, self.background, self.names = request, background, {}

    def type(self, line):
        for name, value in self.names.items():
            line = line.replace(name, value)
        if LOCAL_BROKER in line:
            line = line.replace(LOCAL_BROKER, shlex.join(on(self.request.getfixturevalue("connection"))))
        if kept := re.fullmatch(r"(\w+)=\$\((.*)\)", line):
            self.names[f"${kept[1]}"] = self.type(kept[2]).strip()
            return ""
        program, *words = shlex.split(re.sub(r" (> \S+|&)$", "", line), comments=True)
        if program == "curl":
            return json.loads(subprocess.check_output([program, "--silent", "--fail", *words], timeout=120))
        if NOT_RUN.search(line):
            return check_options(words)
        if words[0] in ("worker", "api"):
            return self.serve(words)
        printed = cellprint(*words).stdout
        assert printed
        return printed

    def serve(self, words):
        server = self.background.enter_context(Process(*words, "--port", 0))
        self.names[API] = server.logs(r"http://[\d.:]+")[0]
        if words[0] == "worker":
            server.until(lambda: records(self.request.getfixturevalue("connection"), MATCHES, last=1), "a match")


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=lambda page: page.name)
def test_a_pages_examples_work_in_order(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as background:
        reader = Reader(request, background)
        for language, text in runnable(page):
            exec(text, {}) if language == "python" else reader.type(text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
