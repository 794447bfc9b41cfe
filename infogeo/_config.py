"""What to paste into a bug report."""

import sys

from infogeo._threads import thread_count
from infogeo._variants import core, supported


def show_config() -> None:
    """Print the versions, the instruction set and the number of threads in use."""
    import platform
    from importlib.metadata import version

    from threadpoolctl import threadpool_info

    blas = [
        f"{library['internal_api']} {library['version']} {library.get('architecture', '')}".strip()
        for library in threadpool_info()
        if library["user_api"] == "blas"
    ]
    facts = {
        "infogeo": version("infogeo"),
        "instruction set": f"{core.instruction_set} (available: {', '.join(supported())})",
        "threads": thread_count(),
        "core": core.double.__file__,
        "Python": f"{sys.version.split()[0]} on {platform.system()} {platform.machine()}",
        "NumPy": version("numpy"),
        "SciPy": version("scipy"),
        "BLAS": ", ".join(blas) or "not identified",
    }
    for label, fact in facts.items():
        print(f"{label:<16} {fact}")
