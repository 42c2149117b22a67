"""Waits for a program to import PyTorch. Every Python program under `watch` loads this, so it imports nothing."""

import sys

from . import enable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class TorchFinder:
    """Leaves the finding to the other finders, and adds a last step to the loader that they give."""

    def __init__(self) -> None:
        self.is_asking = False

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name != "torch" or self.is_asking or name in sys.modules:
            return None
        from importlib.util import find_spec

        self.is_asking = True
        try:
            spec = find_spec(name)
        finally:
            self.is_asking = False
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_enable(module: "ModuleType") -> None:
            execute(module)
            if module.__name__ == "torch":  # an archive's modules share a loader
                enable()

        getattr(spec.loader, "__dict__", {})["exec_module"] = execute_and_enable
        return spec


def enable_with_torch() -> None:
    sys.meta_path.insert(0, TorchFinder())
