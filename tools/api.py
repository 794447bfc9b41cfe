"""The API reference. Run this to rewrite docs/api.md; MkDocs loads it to add the full pages."""

import importlib
import inspect
from pathlib import Path
from typing import Any

import infogeo

INDEX = Path(__file__).parent.parent / "docs" / "api.md"
HEADER = """# Index of the API

Every public name, with its required arguments. `help(name)` gives the rest. For this manual
with all the docstrings, install the `docs` extra, run `mkdocs build`, and open
`build/manual/api.html`. `python tools/api.py` writes this page.
"""


def public_names() -> dict[str, dict[str, Any]]:
    """What the package exports, and what each of its parts does."""
    modules = ["infogeo", *(f"infogeo.{name}" for name in infogeo._PACKAGES)]
    return {name: exports(importlib.import_module(name)) for name in modules}


def exports(module: Any) -> dict[str, Any]:
    own = [n for n, x in vars(module).items() if getattr(x, "__module__", "") == module.__name__]
    names = getattr(
        module, "__all__", [n for n in own if n[0] != "_" and callable(vars(module)[n])]
    )
    return {name: getattr(module, name) for name in sorted(names)}


def usage(name: str, item: Any) -> str:
    if not callable(item) or item is infogeo.ConvergenceWarning:
        return name
    parameters = inspect.signature(item).parameters.values()
    marks = {"VAR_POSITIONAL": "*{}", "KEYWORD_ONLY": "{}="}
    needed = [p for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]
    words = [marks.get(p.kind.name, "{}").format(p.name) for p in needed]
    return f"{name}({', '.join(words + ['…'] * (len(needed) < len(parameters)))})"


def summary(name: str, item: Any) -> str:
    line = (inspect.getdoc(item) or "").partition("\n")[0]
    # A dataclass without a docstring is given its signature, which varies with Python's version.
    return "" if line.startswith(f"{name}(") else line.replace("|", r"\|")


def index() -> str:
    lines = [HEADER]
    for module, items in public_names().items():
        lines += [f"## {module}\n", "| Name | Summary |", "|---|---|"]
        for name, item in items.items():
            lines.append(f"| `{usage(name, item)}` | {summary(name, item)} |")
        lines.append("")
    return "\n".join(lines)


def on_files(files: Any, config: Any) -> None:
    """A page for each module, with its names and then the records that its functions return."""
    from mkdocs.structure.files import File

    for module, items in public_names().items():
        returned = [inspect.get_annotations(item).get("return") for item in items.values()]
        records = {x for x in returned if is_ours(x) and x not in items.values()}
        paths = {f"{module}.{name}": item for name, item in items.items()}
        paths |= dict(sorted((f"{x.__module__}.{x.__name__}", x) for x in records))
        page = "\n".join([f"# {module}\n", *(directive(*pair, items) for pair in paths.items())])
        files.append(File.generated(config, f"reference/{module}.md", content=page))


def is_ours(x: Any) -> bool:
    return inspect.isclass(x) and x.__module__.startswith("infogeo")


def directive(path: str, item: Any, items: dict[str, Any]) -> str:
    """A class lists what it inherits, unless a base on the same page lists it."""
    bases = [x for x in getattr(item, "__mro__", ())[1:] if x in items.values()]
    inherited = [n for n in dir(item) if n[0] != "_" and not any(hasattr(x, n) for x in bases)]
    return f"::: {path}\n    options:\n      inherited_members: {inherited if bases else True}\n"


if __name__ == "__main__":
    INDEX.write_text(index(), "utf-8")
