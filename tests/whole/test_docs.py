"""The manual's `console` blocks are run as they stand, page by page, in a finished starter project.

A page with named files, as in "```yaml plan.yaml", starts in a folder that has only those. The host of each
`base_url` in them is replaced by a mock on loopback, whose replies are in support/guides.py.

An `export` holds for the rest of its page. A command that ends in `&` runs as long, and shows its first line.
In the output that a block shows, `...` stands for any text in its line, or alone for any lines.
Every command must succeed, so a page shows a failure with `; echo "exit $?"`.
"""

import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from support import guides, starter
from support.chat import ChatEndpoint, echo
from support.commands import ROOT, environment, program, ts, write
from support.runs import need_sandbox
from support.witness import reserved_port

PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
BLOCK = re.compile(r"^```console\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NAMED_FILE = re.compile(r"^```\w+ (\S+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
HOST = re.compile(r'(base_url: "?)https?://[^/"\s]+')
EXCHANGE = re.compile(r"^\$ (.*\n(?:>.*\n)*)((?:(?!\$ ).*\n)*)", re.MULTILINE)


@pytest.fixture(scope="session")
def finished_project(tmp_path_factory):
    project = tmp_path_factory.mktemp("docs") / "first"
    ts("ts-init", project)
    ts(program("make"), "-C", starter.on_a_spare_port(project))
    return project


@pytest.fixture
def background():
    with ExitStack() as stack:
        yield stack


@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if "```console" in text])
def test_the_examples_give_what_the_page_shows(name, request, background):
    witness_port = background.enter_context(reserved_port()).getsockname()[1]
    page = PAGES[name].replace("127.0.0.1:8470", f"127.0.0.1:{witness_port}")
    blocks = BLOCK.findall(page)
    assert len(blocks) == page.count("```console") and all(block.startswith("$ ") for block in blocks)
    examples = "".join(blocks)
    for needed in ("jq", "shasum", "ssh-keygen"):
        if needed in examples:
            program(needed)
    if "ts-run" in examples or "demo/run.py" in examples:
        need_sandbox()
    if not (files := NAMED_FILE.findall(page)):
        project = shutil.copytree(request.getfixturevalue("finished_project"), "first", symlinks=True)
        follow(examples, project, background)
        return
    with ChatEndpoint(guides.ENDPOINTS.get(name, echo)) as mock:
        for file, text in files:
            write(Path("guide", file), HOST.sub(rf"\1http://127.0.0.1:{mock.port}", text))
        follow(examples, "guide", background)


def follow(examples, folder, background):
    exports = ""
    for typed, shown in EXCHANGE.findall(examples):
        command = re.sub(r"(?m)^> ?", "", typed)
        options = {"cwd": folder, "env": environment({"MAKEFLAGS": "", "MAKELEVEL": ""}), "encoding": "utf-8"}
        options |= {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        if command.endswith("&\n"):
            server = subprocess.Popen(["sh", "-c", f"{exports}exec {command[:-2]}"], **options)
            background.enter_context(server)
            background.callback(server.kill)
            done = subprocess.CompletedProcess(command, 0, server.stdout.readline())
        else:
            done = subprocess.run(["sh", "-c", exports + command], **options)
        exports += command if command.startswith("export ") else ""
        assert fits(done.stdout, shown), f"$ {command}{done.stdout}\nthe page has:\n{shown}"
        assert done.returncode == 0, f"$ {command}{done.stdout}"


def fits(output, shown):
    pattern = "".join(
        r"(?:.*\n)*" if line == "...\n" else ".*".join(map(re.escape, line.split("...")))
        for line in shown.splitlines(keepends=True)
    )
    return re.fullmatch(pattern, output)


@pytest.mark.parametrize(
    "example", ["$ echo 1\n2\n", "$ echo 1\n", "$ seq 2\n1...\n", "$ false\n...\n", "$ echo 1; false\n1\n"]
)
def test_a_wrong_example_would_be_noticed(example, background):
    with pytest.raises(AssertionError):
        follow(example, ".", background)


def outside_fences(text):
    return re.sub(r"(?ms)^```.*?^```$", "", text)


def leads_somewhere(page, target, anchor):
    path = (ROOT / page).parent / target if target else ROOT / page
    if not (anchor and path.exists()):
        return path.exists()
    headings = re.findall(r"(?m)^#+ (.*)", outside_fences(path.read_text(encoding="utf-8")))
    return anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    links = [
        (name, *link)
        for name, text in PAGES.items()
        for link in LINK.findall(re.sub(r"`[^`\n]*`", "", outside_fences(text)))
    ]
    assert any(anchor for _, _, anchor in links)
    assert [link for link in links if not leads_somewhere(*link)] == []


@pytest.mark.parametrize("name", [name for name in PAGES if name.startswith("docs/tools/")])
def test_a_tools_page_has_the_usual_sections_and_just_the_options_of_its_help(name):
    sections = dict(re.findall(r"(?ms)^## ([^\n]*)\n(.*?)(?=^## |\Z)", PAGES[name]))
    assert list(sections)[-3:] == ["Files", "Exit status", "Examples"]
    first_cells = " ".join(re.findall(r"(?m)^\| (`-[^|]*)", sections["Options"]))
    help_text = ts(name.removeprefix("docs/tools/").removesuffix(".md"), "--help").stdout
    options = set(re.findall(r"(?m)^ {1,6}(?:-\w, )?(--[a-z-]+)", help_text)) - {"--help", "--version"}
    assert options
    assert set(re.findall(r"--[a-z-]+", first_cells)) == options


def test_the_readme_leads_to_every_tool_and_the_index_to_every_other_page():
    pages = [name for name in PAGES if name.startswith("docs/") and "/examples/" not in name]
    in_readme = [name for name in pages if name.startswith(("docs/tools/", "docs/README"))]
    assert [name for name in in_readme if f"({name})" not in PAGES["README.md"]] == []
    others = [name.removeprefix("docs/") for name in pages if name not in in_readme]
    assert in_readme and others
    assert [name for name in others if f"({name})" not in PAGES["docs/README.md"]] == []


def test_the_plan_in_the_readme_is_part_of_the_one_that_gave_its_result(finished_project):
    def values(node, path=()):
        if not isinstance(node, dict | list):
            return {(path, re.sub(r":\d+/", ":PORT/", str(node)))}
        children = node.items() if isinstance(node, dict) else enumerate(node)
        return {value for key, child in children for value in values(child, (*path, key))}

    shown = re.search(r"(?ms)^```yaml\n(.*?)^```$", PAGES["README.md"])[1]
    real = (finished_project / "plan.yaml").read_text(encoding="utf-8")
    assert values(yaml.safe_load(shown)) - values(yaml.safe_load(real)) == set()


def test_every_guide_has_an_example_that_is_run():
    guides_not_run = [name for name, text in PAGES.items() if "/guides/" in name and not BLOCK.search(text)]
    # These need a cluster, and real models.
    assert guides_not_run == ["docs/guides/kubernetes.md", "docs/guides/local-model.md"]
