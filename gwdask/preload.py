"""What the workers of a search need, loaded once before they are forked."""

import gc
from importlib import import_module

# Imports make many objects and little garbage.
gc.disable()
import_module("gwdask.pipeline.run")
# Numba otherwise loads its own functions with the first kernel.
import_module("numba.core.registry").cpu_target.target_context.refresh()
# A collection would write to these objects, and give each worker its own copy.
gc.freeze()
gc.enable()
