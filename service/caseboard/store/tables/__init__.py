"""Every table. A test keeps them in step with the migrations."""

import importlib
import pkgutil

from caseboard.store.tables.columns import metadata

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["metadata"]
