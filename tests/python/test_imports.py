"""The package's modules can be read in an order in which each needs only those before it."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import pytest

import gov


def imported_names(source):
    """The dotted name of all that it imports anywhere, in functions and for type checkers too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), "gov")
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            yield resolve_name(ast.literal_eval(node.args[0]), "gov")


def reading_order(sources):
    """Raises a CycleError, which names the circle, if there is no such order."""
    order = graphlib.TopologicalSorter()
    for module, source in sources.items():
        order.add(module)
        for name in imported_names(source):
            package, member, *_ = f"{name}.".split(".")
            if package == "gov":
                order.add(module, member if member in sources else "__init__")
    return list(order.static_order())


def test_the_modules_import_each_other_in_no_circle():
    files = Path(gov.__file__).parent.rglob("*.py")
    order = reading_order({file.stem: file.read_text() for file in files})
    assert order[-1] == "__init__"


@pytest.mark.parametrize(
    "way_back",
    [
        "from . import a",
        "from .a import A",
        "from . import A",
        "import gov",
        "import gov.a",
        "def f():\n    from gov import a",
        "if TYPE_CHECKING:\n    from .a import A",
        "def f():\n    importlib.import_module('.a', __package__)",
    ],
)
def test_a_circle_is_found_however_it_is_spelt(way_back):
    with pytest.raises(graphlib.CycleError):
        reading_order({"__init__": "from .a import A", "a": "from . import b", "b": way_back})
