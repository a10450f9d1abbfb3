"""A conjectured rate: a function of a cell's parameters, or a formula that is read and never run."""

import ast
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fastbid.description import suggest
from fastbid.errors import InputError
from fastbid.rounds import Floats

Conjecture = str | Callable[..., float]

_LONGEST = 300  # characters
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_OF_ONE = {"sqrt": np.sqrt, "log": np.log, "log2": np.log2, "log10": np.log10, "exp": np.exp, "abs": np.abs}
_OF_MANY = {"min": np.minimum, "max": np.maximum}
_GRAMMAR = f"use numbers, parameters, + - * / ** and {', '.join([*_OF_ONE, *_OF_MANY])}"


def conjectured(conjecture: Conjecture, cells: pd.DataFrame) -> Floats:
    """The rate in each cell."""
    if callable(conjecture):
        return _call(conjecture, cells)
    if not isinstance(conjecture, str) or len(conjecture) > _LONGEST:
        raise InputError(f"a conjecture is a function, or a formula of at most {_LONGEST} characters")
    try:
        tree = ast.parse(conjecture.strip().replace("^", "**"), mode="eval")
    except (SyntaxError, ValueError):
        raise InputError(f"the conjecture {conjecture!r} is not a formula; {_GRAMMAR}") from None
    with np.errstate(all="ignore"):
        return np.broadcast_to(_evaluate(tree.body, cells), len(cells)).copy()


def _evaluate(node: ast.expr, cells: pd.DataFrame) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number):
            return np.float64(number)
        case ast.Name(id=name):
            numbers = cells.select_dtypes("number")
            if name not in numbers:
                raise InputError(
                    f"the conjecture uses {name!r}, which is no number here; {suggest(name, numbers)}"
                )
            return numbers[name].to_numpy(float)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](_evaluate(left, cells), _evaluate(right, cells))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(operand, cells))
        case ast.Call(ast.Name(id=name), [argument], []) if name in _OF_ONE:
            return _OF_ONE[name](_evaluate(argument, cells))
        case ast.Call(ast.Name(id=name), [_, _, *_] as arguments, []) if name in _OF_MANY:
            return functools.reduce(_OF_MANY[name], [_evaluate(each, cells) for each in arguments])
    raise InputError(f"the conjecture cannot hold {ast.unparse(node)!r}; {_GRAMMAR}")


def _call(function: Callable[..., float], cells: pd.DataFrame) -> Floats:
    names: list[str] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            names = list(cells)
        elif parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            raise InputError("the conjecture must take parameters by name, as `lambda T, L: …` does")
        elif name in cells:
            names.append(name)
        elif parameter.default is parameter.empty:
            raise InputError(f"the conjecture takes {name!r}, which is no parameter; {suggest(name, cells)}")
    return np.array(
        [function(**{name: cell[name] for name in names}) for cell in cells.to_dict("records")], float
    )
