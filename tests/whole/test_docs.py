"""The manual's `console` blocks are run as they stand, page by page, in a finished starter project.

A page with named files, as in "```yaml plan.yaml", starts in a folder that has only those. The host of each
`base_url` in them is replaced by a mock on loopback, whose replies are in support/guides.py.

An `export` holds for the rest of its page. A command that ends in `&` runs as long, and shows its first line.
In the output that a block shows, `...` stands for any text.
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


@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if BLOCK.search(text)])
def test_the_examples_give_what_the_page_shows(name, request, background):
    witness_port = background.enter_context(reserved_port()).getsockname()[1]
    page = PAGES[name].replace("127.0.0.1:8470", f"127.0.0.1:{witness_port}")
    examples = "".join(BLOCK.findall(page))
    for needed in ("jq", "shasum", "ssh-keygen"):
        if needed in examples:
            program(needed)
    if "ts-run" in examples:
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
        pattern = ".*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n|\.\.\.", shown)))
        assert re.fullmatch(pattern, done.stdout, re.DOTALL), (
            f"$ {command}{done.stdout}\nthe page has:\n{shown}"
        )
        # Where the page passes over what was printed, it could be a failure.
        assert done.returncode == 0 or shown.strip(".\n"), f"$ {command}{done.stdout}"


def anchors(text):
    headings = re.findall(r"(?m)^#+ (.*)", text)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_every_link_leads_somewhere(name):
    prose = re.sub(r"(?ms)^```.*?^```$|`[^`\n]*`", "", PAGES[name])
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = (ROOT / name).parent / target if target else ROOT / name
        assert path.exists(), target
        assert not anchor or anchor in anchors(path.read_text(encoding="utf-8")), f"{target}#{anchor}"


@pytest.mark.parametrize("name", [name for name in PAGES if name.startswith("docs/tools/")])
def test_a_tools_page_has_every_option_of_its_help(name):
    help_text = ts(name.removeprefix("docs/tools/").removesuffix(".md"), "--help").stdout
    options = set(re.findall(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", help_text)) - {"--help", "--version"}
    assert options
    assert options <= set(re.findall(r"--[a-z-]+", PAGES[name]))


def test_the_readme_leads_to_every_tool_and_the_index_to_every_other_page():
    pages = [name for name in PAGES if name.startswith("docs/") and "/examples/" not in name]
    in_readme = [name for name in pages if name.startswith(("docs/tools/", "docs/README"))]
    assert [name for name in in_readme if f"({name})" not in PAGES["README.md"]] == []
    others = [name.removeprefix("docs/") for name in pages if name not in in_readme]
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
