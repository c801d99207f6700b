"""Starts serving operators once the process has imported torch_npu, if it ever does."""

import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        from omf_sim import _serving

        _serving.start()


class _Finder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "torch_npu" else None
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec


# Behind any hooks, which then wrap this loader. In front, it would hide torch_npu from them.
sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder)
