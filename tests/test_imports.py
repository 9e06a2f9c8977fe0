"""The source is layered: no circle among its modules, or among its folders."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts): path for path in SOURCE.rglob("*.py")
}


def imports_of(module):
    """Our modules that `module` imports anywhere: in functions and for type checking too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            names = {origin, *(f"{origin}.{alias.name}" for alias in node.names)}
            yield from names & MODULES.keys()
        elif isinstance(node, ast.Import):
            yield from {alias.name for alias in node.names} & MODULES.keys()


@pytest.mark.parametrize("depth", [2, 3, 4, None])
def test_the_import_graph_has_no_circle(depth):
    def part(module):
        return ".".join(module.split(".")[:depth])

    graph = {part(module): set() for module in MODULES}
    for module in MODULES:
        graph[part(module)] |= set(map(part, imports_of(module))) - {part(module)}

    assert any(graph.values())
    TopologicalSorter(graph).prepare()  # raises, and names the circle
