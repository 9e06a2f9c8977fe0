"""Runs the examples, and every Python block of the README and the manual."""

import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    p
    for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if BLOCK.search(p.read_text())
]
# The most that each example's `error` may be: less than a naive forecast's.
EXAMPLES = {
    "sktime_grid_search.py": 0.07,
    "sklearn_grid_search.py": 0.07,
    "darts_backtest.py": 0.35,
    "global_panel.py": 0.16,
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_blocks_of_a_page_run_in_order(page, empty_folder, monkeypatch):
    # As a module, so that a block can define dataclasses and pickle its classes.
    module = type(sys)("page")
    monkeypatch.setitem(sys.modules, "page", module)

    for block in BLOCK.findall(page.read_text()):
        exec(compile(block, str(page), "exec"), vars(module))

    fitted = [
        value
        for value in vars(module).values()
        if not isinstance(value, type) and hasattr(value, "fit")
    ]
    assert fitted


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_forecasts_well(name):
    assert runpy.run_path(ROOT / "examples" / name)["error"] < EXAMPLES[name]


def test_the_demo_beats_seasonal_naive_and_saves_a_plot(empty_folder, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["demo.py"])

    runpy.run_path(ROOT / "examples" / "demo.py")

    *errors, naive = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert len(errors) == 6
    assert max(errors) < naive
    assert (empty_folder / "demo.png").stat().st_size > 10_000
