"""The small expressions of a matrix declaration, which Python and C++ both evaluate.

They are written in Python's syntax. A *shape* is a tuple, None, or a choice between shapes.
"""

import ast
import json
from collections.abc import Collection, Mapping

_PLAIN = (ast.Name, ast.Constant)
_OPERATORS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
# With the number of their arguments. Those of tensors are for routes, which only C++ evaluates.
FUNCTIONS = {"min": 2, "max": 2}
ROUTE_FUNCTIONS = {
    "dim": 1,
    "is_contiguous": 1,
    "holds_vectors": 2,
    "same_batch": 2,
    "is_one_batch": 2,
    "all_within": 3,
}


def parse(text: object, definitions: Mapping[str, object]) -> ast.expr:
    """The tree of `text`, with each name that `definitions` has put in its place."""

    class Expand(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            if node.id not in definitions:
                return node
            return parse(
                definitions[node.id], {k: definitions[k] for k in definitions.keys() - {node.id}}
            )

    try:
        return Expand().visit(ast.parse(str(text).strip(), mode="eval").body)
    except SyntaxError:
        raise ValueError(f"must be an expression, got {text!r}") from None


def literal(text: str) -> str:
    """Text as C++ writes it."""
    return json.dumps(text, ensure_ascii=False)


def variable(name: str) -> str:
    """In C++, where the name itself may be a keyword."""
    return f"{name}_"


def to_cpp(node: ast.expr, names: Collection[str], functions: Mapping[str, int]) -> str:
    """Raises ValueError for anything but `names`, `functions`, numbers and a few operators."""

    def cpp(part: ast.expr) -> str:
        return to_cpp(part, names, functions)

    match node:
        case ast.Name(name) if name in names:
            return variable(name)
        case ast.Name(name):
            raise ValueError(f"knows {', '.join(sorted(names))}; got {name!r}")
        case ast.Constant(bool(value)):
            return str(value).lower()
        case ast.Constant(int(value)) if value < 2**63:
            return f"int64_t{{{value}}}"
        case ast.Constant(str(text)):
            return literal(text)
        case ast.UnaryOp(ast.Not() | ast.USub() as sign, operand):
            return f"({'!' if isinstance(sign, ast.Not) else '-'}{cpp(operand)})"
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]) if (
            type(operator) in _OPERATORS
        ):
            return f"({cpp(left)} {_OPERATORS[type(operator)]} {cpp(right)})"
        case ast.Compare(left, [ast.In()], [ast.Tuple(choices)]) if choices:
            return f"({' || '.join(f'{cpp(left)} == {cpp(choice)}' for choice in choices)})"
        case ast.Compare(left, [ast.Is()], [ast.Constant(None)]):
            return f"(!{cpp(left)})"
        case ast.Compare(left, [operator, *operators], [middle, *others]) if others:
            halves = ast.Compare(left, [operator], [middle]), ast.Compare(middle, operators, others)
            return f"({cpp(halves[0])} && {cpp(halves[1])})"
        case ast.BoolOp(junction, [first, *others]):
            # Python's `and` and `or` give an operand, which may be a size; && and || give a bool.
            head, tail = cpp(first), cpp(ast.BoolOp(junction, others)) if others else ""
            picks = f"{head} : {tail}" if isinstance(junction, ast.Or) else f"{tail} : {head}"
            return f"({head} ? {picks})" if others else head
        case ast.IfExp(test, body, otherwise):
            return f"({cpp(test)} ? {cpp(body)} : {cpp(otherwise)})"
        case ast.Call(ast.Name(name), arguments, []) if functions.get(name) == len(arguments):
            callee = f"std::{name}<int64_t>" if name in FUNCTIONS else f"Call::{name}"
            return f"{callee}({', '.join(map(cpp, arguments))})"
    raise ValueError(f"cannot evaluate {ast.unparse(node)!r}")


def shape_to_cpp(
    node: ast.expr, names: Collection[str], functions: Mapping[str, int], binds: bool
) -> str:
    """An input's shape `binds` each name to a size, or compares it if it has one."""
    match node:
        case ast.IfExp(test, body, otherwise):
            first, second = (shape_to_cpp(x, names, functions, binds) for x in (body, otherwise))
            return f"({to_cpp(test, names, functions)} ? {first} : {second})"
        case ast.Tuple(sizes) if (
            binds and 1 <= len(sizes) <= 2 and all(isinstance(x, _PLAIN) for x in sizes)
        ):
            parts = [
                f"Size({'&' * isinstance(size, ast.Name)}{to_cpp(size, names, functions)})"
                for size in sizes
            ]
            return f"Pattern({', '.join(parts)})"
        case ast.Tuple(sizes) if not binds and len(sizes) <= 2:
            parts = [str(len(sizes)), *(to_cpp(size, names, functions) for size in sizes)]
            return f"Form{{{', '.join(parts)}}}"
        case ast.Constant(None) if not binds:
            return "kNothing"
    example = "'(n, n)' or '(n,)'" if binds else "'(n, n)', '(n,)' or '()'"
    raise ValueError(f"must be a shape such as {example}, got {ast.unparse(node)!r}")


def names_of_sizes(shape: ast.expr) -> list[str]:
    """Those that stand alone for a dimension, in any of the shape's choices."""
    if isinstance(shape, ast.IfExp):
        return names_of_sizes(shape.body) + names_of_sizes(shape.orelse)
    sizes = shape.elts if isinstance(shape, ast.Tuple) else []
    return [size.id for size in sizes if isinstance(size, ast.Name)]
