"""Whether NumPy's warnings are errors at present, so that any line of a program may raise."""

import sys
import warnings
from typing import Any

_FILTERS_ARE_HIDDEN = getattr(sys.flags, "context_aware_warnings", False)
_latest_filters: tuple[list[Any], bool] = [], False


def may_warnings_raise() -> bool:
    """The answer is kept while the filters stay as they are."""
    global _latest_filters
    filters, answer = _latest_filters
    if filters != warnings.filters:
        filters = list(warnings.filters)
        answer = _is_error(filters)
        _latest_filters = filters, answer
    return answer or _FILTERS_ARE_HIDDEN


def _is_error(filters: list[Any]) -> bool:
    for action, message, category, module, line in filters:
        is_for_all = not (message or module or line)
        if issubclass(RuntimeWarning, category) and (action == "error" or is_for_all):
            return bool(action == "error")
    return False
