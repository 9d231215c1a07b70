"""This module describes what a function does, without its comments, layout or local names.

It reads bytecode, because lambdas and notebook cells may have no source to read.
"""

import dis
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from types import CodeType

_IGNORED = {"NOP", "EXTENDED_ARG", "PUSH_NULL", "NOT_TAKEN", "MAKE_CELL", "LOAD_CLOSURE"}
"""These instructions depend on line breaks, on imports, or on the order of variables' names."""


def described(code: CodeType) -> list[object]:
    """List the code's instructions, as values that JSON can hold."""
    return _instructions(code, {name: name for name in code.co_freevars}, 0)


def names_in(code: CodeType, *operations: str) -> Iterator[str]:
    """Yield the names that these operations use, in the code and in the functions inside it."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in operations)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant, *operations)


def _instructions(code: CodeType, enclosing: Mapping[str, str], depth: int) -> list[object]:
    labels = {name: enclosing[name] for name in code.co_freevars if name in enclosing}

    def label(variable: str) -> str:
        return labels.setdefault(variable, f"{depth}.{len(labels)}")

    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    result: list[object] = [label(argument) for argument in arguments]
    steps = [step for step in dis.get_instructions(code) if step.opname not in _IGNORED]
    offsets = [step.offset for step in steps]
    for step in steps:
        if step.opcode in dis.haslocal or step.opcode in dis.hasfree:
            # Python 3.13 joins two such steps if they are on one line.
            variables = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            verbs = re.findall("LOAD|STORE|DELETE", step.opname)
            result += zip(verbs, map(label, variables), strict=False)
        elif step.opcode in dis.hasconst:
            constant = code.co_consts[step.arg or 0]
            if isinstance(constant, CodeType):
                result.append(_instructions(constant, labels, depth + 1))
            elif isinstance(constant, frozenset):  # whose order differs between processes
                result.append(sorted(map(repr, constant)))
            else:
                result.append(repr(constant))
        elif step.opcode in dis.hasjrel:
            result.append([step.opname, bisect_left(offsets, step.argval)])
        else:
            result.append([step.opname.replace("METHOD", "ATTR"), repr(step.argval)])
    return result
