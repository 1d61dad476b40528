"""What the text of a Qlib expression shows, without Qlib."""

import ast
import re


def fields(expression: str) -> set[str]:
    return set(re.findall(r"(?<!\$)\$(\w+)", expression))


def operators(expression: str) -> set[str]:
    calls = (node for node in ast.walk(_parse(expression)) if isinstance(node, ast.Call))
    return {call.func.id for call in calls if isinstance(call.func, ast.Name)}


def days_ahead(expression: str) -> int:
    """Returns how many days after a row's own its value is known. It is 2 for Qlib's usual label."""
    return max(0, _reach(_parse(expression)))


def _parse(expression: str) -> ast.AST:
    """Qlib itself says what is wrong with an expression that is not Python."""
    try:
        return ast.parse(expression.replace("$", "_").strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError):
        return ast.Constant(0)


def _reach(node: ast.AST) -> int:
    match node:
        case ast.Call(ast.Name("Ref"), [inner, ast.UnaryOp(ast.USub(), ast.Constant(int(days)))]):
            return _reach(inner) + days
        case ast.Call(ast.Name("Ref"), [inner, ast.Constant(int(days))]):
            return _reach(inner) - days
    return max(map(_reach, ast.iter_child_nodes(node)), default=0)
