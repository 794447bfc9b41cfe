"""Redraw the pictures of docs/pictures.md. Each is the `figure` of the example above it."""

import doctest
import io
import re
from pathlib import Path
from typing import Any

from PIL import Image

DOCS = Path(__file__).parent.parent / "docs"
EXAMPLE_AND_PICTURE = re.compile(r"```pycon\n(.*?)```\s*!\[.*?\]\((.*?)\)", re.DOTALL)

names: dict[str, Any] = {}
for example, path in EXAMPLE_AND_PICTURE.findall((DOCS / "pictures.md").read_text("utf-8")):
    exec(doctest.script_from_examples(example), names)
    names["figure"].savefig(drawn := io.BytesIO(), dpi=130)
    # A palette makes the file a third of the size.
    Image.open(drawn).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(DOCS / path)
