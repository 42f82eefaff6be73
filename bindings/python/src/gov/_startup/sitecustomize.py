"""`gov run` puts this folder first on PYTHONPATH, so every interpreter of its command runs this.

That includes interpreters that are too old for gov, so the syntax is that of any Python.
"""

import os
import sys

if sys.version_info >= (3, 10):  # noqa: UP036
    __import__("_gov_run")

# Now the sitecustomize that this one hides takes its place. If there is none, the ImportError is
# the one that the interpreter expects. The folder goes back on the path afterwards, for programs
# that make their children's PYTHONPATH from sys.path.
_folder = os.path.dirname(__file__)  # noqa: PTH120 - pathlib is slow to import
_place = sys.path.index(_folder)
_this = sys.modules.pop("sitecustomize")  # Python 2 empties a module that nothing refers to
del sys.path[_place]
try:
    __import__("sitecustomize")
finally:
    sys.path.insert(_place, _folder)
