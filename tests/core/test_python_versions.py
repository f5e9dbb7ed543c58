"""Source that a supported Python compiles wrongly."""

import ast

from support.commands import ROOT

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def clashes(source):
    """Python 3.12.0 to 3.12.3 inline a comprehension, and then take its variable for a local of the whole
    function: a name from outside that is spelled the same raises UnboundLocalError there."""
    pending = [ast.parse(source)]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Module | ast.ClassDef):
            pending += node.body
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from in_function(node)


def in_function(function):
    nodes = list(ast.walk(function))
    variables, inside = set(), set()
    for node in (node for node in nodes if isinstance(node, COMPREHENSIONS)):
        targets = {each.id for loop in node.generators for each in names(ast.walk(loop.target))}
        inside |= {each for each in names(ast.walk(node)) if each.id in targets}
        variables |= set() if isinstance(node, ast.GeneratorExp) else targets
    others = [each for each in names(nodes) if each.id in variables and each not in inside]
    own = {each.id for each in others if isinstance(each.ctx, ast.Store)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    yield from ((each.lineno, each.id) for each in others if each.id not in own)
    for node in nodes[1:] if variables else ():
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from in_function(node)


def names(nodes):
    return [each for each in nodes if isinstance(each, ast.Name)]


def test_no_comprehensions_variable_is_also_a_global_of_its_function():
    assert list(clashes("def f(x):\n [row for row in x]\n [row(y) for y in x]")) == [(3, "row")]
    found = [
        f"{path.relative_to(ROOT)}:{line}: {name}"
        for folder in ("tools", "libs", "packs")
        for path in (ROOT / folder).rglob("*.py")
        for line, name in clashes(path.read_bytes())
    ]
    assert found == []
