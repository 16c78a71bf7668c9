"""x"""

from typing import Any


def generate_exam(*a: Any, **k: Any) -> Any:
    pass
