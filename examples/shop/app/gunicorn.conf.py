import os
from typing import Any

bind = ":8000"
threads = 8


def pre_request(worker: Any, req: Any) -> None:
    """Moves kept-alive clients to other Pods before this one stops."""
    if os.path.exists("/.managed-lifecycle/state/stopping"):
        req.force_close()
