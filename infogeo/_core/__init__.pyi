# What type checkers take `_variants.core` to be: they follow a module only through other modules.

from infogeo._core import arrays
from infogeo._core import batches as batches
from infogeo._core import graphs as graphs

single = arrays
double = arrays
instruction_set: str
