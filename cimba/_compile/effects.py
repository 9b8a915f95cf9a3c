"""What evaluating an expression may do. All the compiler's rules of lifetime and order are here.

A Value that is read from an attribute, an item, a global or a cell is **borrowed**: nobody has
counted a reference for it, so it lasts only until Python code runs. That is enough if it is used
at once, or if all that is evaluated first is **quiet**, which means that it surely runs no Python
code. Otherwise `keep_alive` parks it until its statement ends.

An expression is **pure** if it calls nothing but arithmetic, draws and the clock. It may raise, and
may run a property or an operator of the user's, but those are trusted not to reassign the model's
entities or methods. So a method and its owner may be looked up after pure arguments.
"""

import ast
from collections.abc import Sequence

from cimba._compile.intrinsics import intrinsic_for
from cimba._compile.nodes import CVariable, Temporary
from cimba._compile.operators import constant_of
from cimba._compile.scope import LexicalScope
from cimba._compile.writer import Writer
from cimba._engine._processes import current, now
from cimba._reader.names import UNKNOWN


class Effects:
    def __init__(self, scope: LexicalScope, out: Writer):
        self._scope, self._out = scope, out

    def is_borrowed(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return not (isinstance(node, Temporary) or self._scope.is_own(node))
        if isinstance(node, ast.Call):
            intrinsic = intrinsic_for(node, self._scope)
            return intrinsic is not None and intrinsic.is_borrowed
        return isinstance(node, ast.Attribute | ast.Subscript)

    def is_quiet(self, node: ast.expr | None) -> bool:
        if isinstance(node, ast.Call) and self._scope.fixed_value(node.func) in (now, current):
            return True
        is_simple = node is None or isinstance(node, ast.Name | CVariable)
        return is_simple or constant_of(node, self._scope) is not UNKNOWN  # type: ignore[arg-type]

    def is_pure(self, node: ast.AST) -> bool:
        calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
        return all((each := intrinsic_for(call, self._scope)) and each.is_pure for call in calls)

    def owner_can_go_last(self, owner: ast.expr, arguments: Sequence[ast.expr | None]) -> bool:
        """Whether it makes no difference to find a method's owner after its arguments."""
        given = [each for each in arguments if each is not None]
        while isinstance(owner, ast.Attribute) and self._scope.graph.is_attribute(owner.attr):
            owner = owner.value  # a declared field, and so no property, which might draw
        if isinstance(owner, ast.Name) and all(map(self.is_pure, given)):
            return True
        variables = (each for each in given if isinstance(each, ast.Name))
        are_bound = all(self._scope.is_own(x) and x.id in self._out.bound for x in variables)
        return are_bound and all(map(self.is_quiet, given))

    def method_can_go_last(self, name: str, arguments: Sequence[ast.expr]) -> bool:
        """Likewise, to look up the attribute that a call names."""
        graph = self._scope.graph
        if graph.is_attribute(name):
            return False
        return all(map(self.is_pure, arguments)) or not graph.may_be_reassigned(name)
