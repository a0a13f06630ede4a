"""The manual is true: its examples, doctests and notebooks run, and its links and reference are current."""

import doctest
import importlib
import re
import runpy
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import nbformat
import pytest
from nbclient import NotebookClient

from optitrack.models import parts
from optitrack.solvers import backend

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
MODULES = sorted(
    ".".join(("optitrack", *file.relative_to(ROOT).with_suffix("").parts[layer == "optitrack" :]))
    for layer in ("optitrack", "models", "solvers")
    for file in (ROOT / layer).rglob("*.py")
    if ">>> " in file.read_text(encoding="utf-8")
)


def named(paths):
    return [pytest.param(path, id=path.relative_to(ROOT).as_posix()) for path in paths]


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    """An empty folder, with no windows. What an example registers is forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    before = {*parts._REGISTERED, *backend._CLASSES.values()}
    yield
    plt.close("all")
    stays = lambda made: made in before or made.__module__ != "__main__"  # noqa: E731
    parts._REGISTERED[:] = filter(stays, parts._REGISTERED)
    for key in [key for key, made in backend._CLASSES.items() if not stays(made)]:
        del backend._CLASSES[key]


@pytest.mark.parametrize("page", named(page for page in PAGES if BLOCK.search(page.read_text("utf-8"))))
def test_the_examples_run_in_order(page):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # Tracebacks then give the page's own lines.
        exec(compile(padding + block[1], str(page), "exec"), names)


@pytest.mark.parametrize("module", MODULES)
def test_doctests(module):
    module = importlib.import_module(module.removesuffix(".__init__"))
    failed, tried = doctest.testmod(module, verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert (failed, tried > 0) == (0, True)


@pytest.mark.parametrize("path", named(sorted(ROOT.glob("notebooks/*.ipynb"))))
def test_the_notebooks_are_small_and_run(path, tmp_path, monkeypatch):
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert path.stat().st_size < 300_000
    assert all(cell.execution_count for cell in code), "commit it with its outputs"
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    shown = {kind for cell in code for output in cell.outputs for kind in output.get("data", ())}
    assert any(kind.startswith("image/") for kind in shown)


@pytest.mark.parametrize("page", named(PAGES))
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    current = script["render"]() == script["PAGE"].read_text("utf-8")
    assert current, "run python docs/make_api.py"
