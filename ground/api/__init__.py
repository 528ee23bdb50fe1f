"""One function a command. Each returns what its command prints with `--json`, or raises `InputError`.

Functions load on first use, so that listing runs does not wait for the simulator.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # the list is __init__.pyi
