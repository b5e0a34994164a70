"""The functions that move the tensors' values into a program and out of it."""

import functools
from types import CodeType
from typing import Any

from ..core import Function
from ..ndarray import transfer as code
from .shadows import Slot

# How the tensors at some positions change: "assigned", "written" into, or None through `.data`.
Changes = dict[int, str | None]


@functools.lru_cache(32)
def _compiled(source: str) -> CodeType:
    return compile(source, "<transfer>", "exec")


def _function(slots: list[Slot], body: list[str]) -> Function:
    """A function of the tensor arguments and of some values. `body` calls the tensors t0, t1..."""
    names = "".join(f"t{i}, " for i, slot in enumerate(slots) if slot.is_argument)
    closure = {f"t{i}": slot.tensor for i, slot in enumerate(slots) if not slot.is_argument}
    lines = ["def move(arguments, values=None):", f"[{names}] = arguments", *body]
    scope: dict[str, Any] = code.SCOPE | closure
    exec(_compiled("\n    ".join(lines)), scope)
    return scope.pop("move")  # type: ignore[no-any-return]


def checker(slots: list[Slot], reads_names: bool) -> Function:
    """It tells whether all that a program relies on in the tensors, beside the numbers, holds."""
    tests = []
    for i, slot in enumerate(slots):
        tests.append(code.is_as_before(f"t{i}", slot.before, slot.grad_use == "read", slot.switch))
        if reads_names:
            tests.append(f"t{i}.name == {slot.tensor.name!r}")
    return _function(slots, [f"return {' and '.join(tests) or True}"])


def sharing_test(slots: list[Slot], changes: Changes) -> Function:
    """It tells whether a tensor that changes has views, or has lent its array."""
    tests = [code.is_seen_elsewhere(f"t{i}") for i in changes]
    return _function(slots, [f"return {' or '.join(tests) or False}"])


def grad_reader(slots: list[Slot], positions: list[int]) -> Function:
    return _function(slots, [f"return [{', '.join(code.grad(f't{i}') for i in positions)}]"])


def loader(slots: list[Slot], used: set[Any], in_place: bool) -> Function:
    """It gives the values that are `used`, then the gradients. What changes may be overwritten."""
    items = []
    for i, slot in enumerate(slots):
        if slot.value not in used:
            continue
        if not (slot.has_new_value and slot.value.form in ("C", "F")):
            items.append(code.value(f"t{i}"))
        else:
            items.append(
                code.buffer(f"t{i}", slot.change) if in_place else code.copy_of_value(f"t{i}")
            )
    items += [code.grad(f"t{i}") for i, slot in enumerate(slots) if slot.grad in used]
    # Old gradients go before the new ones are made, which saves a copy of the model's memory.
    clearing = [f"{code.grad(f't{i}')} = None" for i, x in enumerate(slots) if x.is_cleared_first]
    return _function(slots, [f"values = [{', '.join(items)}]", *clearing, "return values"])


def storer(slots: list[Slot], changes: Changes, grads: list[int]) -> Function:
    """It takes the new values, then the new gradients."""
    targets = [f"v{i}" for i in changes] + [code.grad(f"t{i}") for i in grads]
    body = [f"[{', '.join(targets)}] = values"]
    for i, change in changes.items():
        body += code.store_value(f"t{i}", f"v{i}", change)
    body += [code.forget_step(f"t{i}") for i in grads if slots[i].grad_use == "replaced"]
    return _function(slots, body)
