"""With this folder on PYTHONPATH, the probe is enabled in every program that imports PyTorch.

Any Python may run this file, so it keeps to what Python 2 can read, and to modules that are loaded already.
"""

# ruff: noqa: PTH100, PTH120, UP036

import os
import sys

here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]

if sys.version_info >= (3, 10):
    sys.path.append(os.path.dirname(here))
    from lockstep_probe.on_import import enable_with_torch

    enable_with_torch()

# Python runs only the first module of this name, so the one that this hides is run from here.
this_module = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, this_module)
