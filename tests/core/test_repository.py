import ast
import sys
import tomllib

import jsonschema
import pytest

from support.commands import ROOT, read_json
from ts_format import schema_files

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
TOOLS = {path.name for path in (ROOT / "tools").iterdir() if (path / "__init__.py").exists()}
LIBRARIES = {path.name for path in (ROOT / "libs").iterdir() if (path / "__init__.py").exists()}
CHECKERS = {"ts_verify", "ts_recompute"}


def test_the_schemas_are_those_of_the_records():
    on_disk = {path.name: path.read_bytes() for path in (ROOT / "schemas").glob("*.json")}
    assert on_disk == schema_files.generate(), "run `make schemas`"
    for name in on_disk:
        jsonschema.Draft202012Validator.check_schema(read_json(ROOT / "schemas" / name))


def test_the_import_rules_name_every_package():
    linter = PROJECT["tool"]["importlinter"]
    assert set(linter["root_packages"]) == TOOLS | LIBRARIES
    layers = linter["contracts"][0]["layers"]
    assert {name.strip() for name in layers[0].split("|")} == TOOLS - CHECKERS
    assert {name.strip() for layer in layers[1:] for name in layer.split("|")} == LIBRARIES | CHECKERS


@pytest.mark.parametrize("name", ["ts_verify", "ts_recompute"])
def test_an_auditors_tool_needs_only_the_standard_library_of_python_39(name):
    trees = [
        ast.parse(path.read_text(), feature_version=(3, 9)) for path in (ROOT / "tools" / name).rglob("*.py")
    ]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    assert "json" in imported
    assert {module.split(".")[0] for module in imported} <= sys.stdlib_module_names | {name}


def test_every_tool_is_installed_and_has_a_page():
    commands = set(PROJECT["project"]["scripts"])
    assert commands == {name.replace("_", "-") for name in TOOLS}
    assert commands == {page.stem for page in (ROOT / "docs/tools").glob("*.md")}
