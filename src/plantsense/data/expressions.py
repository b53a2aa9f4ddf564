"""Conditions and formulas over tags. They are parsed, and never run as Python."""

import ast
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from plantsense.errors import PlantsenseError

Columns = Mapping[str, np.ndarray]
Formula = Callable[[Columns], Any]
MAX_LENGTH = 2000


def _truth(test: Callable[..., Any]) -> Callable[..., Any]:
    """The test as 1 or 0, and NaN where an operand is."""
    return lambda left, right: test(left, right) + (left * 0.0 + right * 0.0)


def _both(left: Any, right: Any) -> Any:
    """Three-valued logic: one false operand decides, even if the other is unknown."""
    return np.where((left == 0) | (right == 0), 0.0, 1.0 + left * 0.0 + right * 0.0)


def _either(left: Any, right: Any) -> Any:
    return _negate(_both(_negate(left), _negate(right)))


def _negate(value: Any) -> Any:
    return (value == 0) + value * 0.0


def _choose(condition: Any, then: Any, otherwise: Any) -> Any:
    return np.where(condition != 0, then, otherwise) + condition * 0.0


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: _negate,
    ast.And: _both,
    ast.Or: _either,
    ast.Lt: _truth(np.less),
    ast.LtE: _truth(np.less_equal),
    ast.Gt: _truth(np.greater),
    ast.GtE: _truth(np.greater_equal),
    ast.Eq: _truth(np.equal),
    ast.NotEq: _truth(np.not_equal),
}
# Each with its number of arguments; 0 is two or more.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    "abs": (np.abs, 1),
    "sqrt": (np.sqrt, 1),
    "exp": (np.exp, 1),
    "log": (np.log, 1),
    "ln": (np.log, 1),
    "log10": (np.log10, 1),
    "min": (lambda *values: reduce(np.minimum, values), 0),
    "max": (lambda *values: reduce(np.maximum, values), 0),
    "mean": (lambda *values: sum(values) / len(values), 0),
    "where": (_choose, 3),
}
_RESPELLED = {
    "^": "**",
    "=": "==",
    "<>": "!=",
    "&&": " and ",
    "&": " and ",
    "||": " or ",
    "|": " or ",
}
_TOKENS = re.compile(r"""`[^`]+`|"[^"]*"|'[^']*'|[<>=!]=|<>|&&?|\|\|?|[=^#]|\b(?:AND|OR|NOT)\b""")


class Expression:
    """Arithmetic, comparisons, and/or/not and a few functions, such as `FI101 / FI102 > 2`.

    A name that is not a plain or dotted word goes in quotes or backticks. Quoted text that a tag
    is tested against is a state: `Mode == "Auto"`.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._quoted: dict[str, str] = {}
        self._names: list[str] = []
        if len(text) > MAX_LENGTH:
            raise PlantsenseError(f"An expression may have at most {MAX_LENGTH} characters.")
        self._source = _TOKENS.sub(self._respell, text).strip().replace("\n", " ")
        try:
            self._formula = self._build(ast.parse(self._source, mode="eval").body)
        except PlantsenseError:
            raise
        except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
            raise self._refusal("it is not well formed; put odd tag names in quotes") from None
        self.tags = tuple(dict.fromkeys(self._names))
        if not self.tags:
            raise self._refusal("it names no tag")

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Expression, (self.text,)

    def evaluate(self, columns: Columns) -> np.ndarray:
        """Floats: 1 or 0 for a condition, and NaN where the answer is unknown."""
        with np.errstate(all="ignore"):
            result = self._formula(columns)
            return np.asarray(result + result * 0.0)

    def _respell(self, match: re.Match[str]) -> str:
        """Python's spelling of a token. Quoted text is set aside, so that it needs no escapes."""
        token = match[0]
        if token == "#":
            return "?"
        if token[0] not in "`'\"":
            return _RESPELLED.get(token, token.lower())
        key = f"_quoted_{len(self._quoted)}_"
        self._quoted[key] = token[1:-1]
        return f" {key} " if token[0] == "`" else f" '{key}' "

    def _refusal(self, cause: str) -> PlantsenseError:
        return PlantsenseError(f"Cannot use {self.text!r}: {cause}.")

    def _build(self, node: ast.expr) -> Formula:
        match node:
            case ast.Constant(value=int() | float() as number):
                constant = float(number)
                return lambda _: constant
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _apply(_OPERATORS[type(op)], self._build(operand))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _apply(_OPERATORS[type(op)], self._build(left), self._build(right))
            case ast.BoolOp(op, values):
                return _join(type(op), [self._build(value) for value in values])
            case ast.Compare(left, ops, rights):
                links = zip([left, *rights], ops, rights, strict=False)
                return _join(ast.And, [self._compare(*link) for link in links])
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(name.lower(), arguments)
        return self._number(self._tag(node))

    def _call(self, name: str, arguments: list[ast.expr]) -> Formula:
        if name not in _FUNCTIONS:
            raise self._refusal(f"the functions are {', '.join(_FUNCTIONS)}")
        function, count = _FUNCTIONS[name]
        if len(arguments) != count and (count or len(arguments) < 2):
            raise self._refusal(f"{name} takes {count or 'two or more'} argument(s)")
        return _apply(function, *map(self._build, arguments))

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Formula:
        if isinstance(op, ast.Eq | ast.NotEq) and _is_text(left) and _is_name(right):
            left, right = right, left
        states = right.elts if isinstance(right, ast.Tuple | ast.List) else [right]
        if isinstance(op, ast.Eq | ast.NotEq | ast.In | ast.NotIn) and all(map(_is_text, states)):
            test = self._is_in(self._tag(left), {self._text(each).casefold() for each in states})
            return test if isinstance(op, ast.Eq | ast.In) else _apply(_OPERATORS[ast.Not], test)
        if type(op) not in _OPERATORS:
            raise self._refusal("compare with <, <=, >, >=, == or !=")
        return _apply(_OPERATORS[type(op)], self._build(left), self._build(right))

    def _text(self, node: ast.expr) -> str:
        # The source, as the parser would turn the micro sign of a name into a Greek mu.
        written = (ast.get_source_segment(self._source, node) or "").strip("'")
        return self._quoted.get(written, written)

    def _tag(self, node: ast.expr) -> str:
        if not (_is_name(node) or _is_text(node)):
            raise self._refusal("only tags, numbers, arithmetic and comparisons are allowed")
        self._names.append(self._text(node))
        return self._names[-1]

    def _number(self, tag: str) -> Formula:
        def read(columns: Columns) -> np.ndarray:
            try:
                return np.asarray(columns[tag], float)
            except ValueError:
                raise self._refusal(f'{tag} holds text; test it like {tag} == "On"') from None

        return read

    def _is_in(self, tag: str, states: set[str]) -> Formula:
        def one(state: object) -> float:
            if isinstance(state, str):
                return float(state.casefold() in states)
            if state is None or state != state:
                return np.nan
            raise self._refusal(f"{tag} holds numbers, not text; put a tag's name in backticks")

        each = np.frompyfunc(one, 1, 1)
        return lambda columns: np.asarray(each(columns[tag]), float)


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _is_name(node: ast.expr) -> bool:
    return _is_name(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


def _apply(function: Callable[..., Any], *operands: Formula) -> Formula:
    return lambda columns: function(*[operand(columns) for operand in operands])


def _join(operator: type, operands: list[Formula]) -> Formula:
    return reduce(lambda left, right: _apply(_OPERATORS[operator], left, right), operands)


def parse_derived(text: str) -> tuple[str, Expression]:
    """The name and formula of "ratio = A / B"."""
    name, equals, formula = text.partition("=")
    name = name.strip()
    if not equals or not name.strip("`'\"") or name[-1] in "<>!" or formula.startswith("="):
        raise PlantsenseError(f'Cannot derive {text!r}: write it like "ratio = FI101 / FI102".')
    return name.strip("`'\""), Expression(formula.strip())
