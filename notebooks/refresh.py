"""Run notebooks and save their outputs: `python notebooks/refresh.py [NOTEBOOK ...]`.

With no arguments it runs them all. What it saves is small, and says nothing of the machine.
"""

import base64
import io
import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

NOTEBOOKS = sorted(Path(__file__).parent.glob("*.ipynb"))
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def execute(notebook):
    """Run a notebook's cells in a new kernel, and fill in their outputs."""
    # Figures go into the notebook whatever the caller's backend is, and progress bars stay out.
    env = os.environ | {"MPLBACKEND": "inline", "TQDM_DISABLE": "1"}
    NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute(env=env)
    notebook.metadata = nbformat.from_dict(METADATA)


def compressed(png):
    """Return a base64 PNG with a palette of 256 colours, which makes it about a third the size."""
    picture, smaller = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB"), io.BytesIO()
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(smaller, "png", optimize=True)
    return base64.b64encode(smaller.getvalue()).decode()


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or NOTEBOOKS):
        print(path.name, flush=True)
        notebook = nbformat.read(path, as_version=4)
        execute(notebook)
        for cell in notebook.cells:
            for output in cell.get("outputs", []):
                if "image/png" in output.get("data", {}):
                    output.data["image/png"] = compressed(output.data["image/png"])
        nbformat.write(notebook, path)
