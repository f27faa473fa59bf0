from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = pytest.mark.validation


def test_the_notebook_finds_its_merger(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "docs/detection.ipynb", 4)
    NotebookClient(notebook, timeout=None, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [own for cell in notebook.cells for own in cell.get("outputs", [])]
    assert any(
        "GW190422_20274" in own.get("text", "") and "is event 1" in own.text for own in outputs
    )
    assert any("image/png" in own.get("data", {}) for own in outputs)
