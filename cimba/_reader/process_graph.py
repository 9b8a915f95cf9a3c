"""Reads from the callbacks' source which fields each of them uses, and how."""

import ast
import inspect
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from types import FunctionType
from typing import Any

from cimba._engine import _any_store, _events, _joint, _processes
from cimba._experiment.by_identity import ByIdentity
from cimba._experiment.objects import closed_over
from cimba._model.callbacks import Purpose
from cimba._model.fields import Kind
from cimba._model.graph import ProcessDAG, ProcessDAGBlock, ProcessDAGEdge, ProcessDAGNode
from cimba._model.parts import Part
from cimba._model.plan import Plan
from cimba._model.starting import PartCallback, callbacks_of
from cimba._model.world import World
from cimba._reader.names import Names
from cimba._reader.source import definition_of

_NODE_KINDS = {kind: kind.value.lower() for kind in Kind} | {Kind.FLOAT_STATE: "fstate"}
_USES = dict.fromkeys(("acquire", "preempt", "release", "work", "hand_over", "until_up"), "uses")
_METHOD_LABELS = {
    "queue": {"put": "put", "get": "get"},
    "store": {
        "put": "store_put",
        "get": "store_get",
        "take": "store_take",
        "take_batch": "store_take",
    },
    "pqueues": {"put": "pq_put", "get": "pq_get", "take": "pq_take", "take_batch": "pq_take"},
    "resource": _USES,
    "pool": _USES,
    "condition": {"signal": "signal", "wait_for": "wait_for"},
    "event": {"schedule": "schedule", "schedule_at": "schedule", "wait_event": "wait_event"},
}
_VERB_LABELS: dict[Any, str] = {
    _joint.acquire_all: "uses",
    _joint.acquire_any: "uses",
    _any_store.take_any: "take",
    _processes.spawn: "spawn",
    _processes.interrupt: "interrupt",
    _events.schedule: "schedule",
    _events.schedule_at: "schedule",
    _events.wait_event: "wait_event",
}
_TOWARDS_PROCESS = re.compile(r"(\w+_)?(get|take)|wait_\w+|read")


@dataclass(frozen=True)
class _Item:
    """A node, with the part that declares it."""

    node: ProcessDAGNode
    owner: Part


@dataclass(frozen=True)
class _Method:
    function: FunctionType
    owner: Part | None  # its `self`


# What an expression may be, in order of discovery. A list stands for any of its items.
Values = dict[Part | _Item | _Method, None]


def infer_graph(plan: Plan) -> ProcessDAG:
    with plan.probing():
        world = plan.probe(dict)
    return _Inference(world, list(callbacks_of(world, world.parts, plan.registered))).graph()


class _Inference:
    def __init__(self, world: World, callbacks: list[PartCallback]):
        self._root = world.model
        self._attributes: dict[tuple[Part, str], Values] = defaultdict(dict)
        self._nodes: dict[str, _Item] = {}
        self._edges: dict[ProcessDAGEdge, None] = {}
        self._visited: dict[Any, Values] = {}
        self._definition = cache(definition_of)
        self._names_in = cache(Names)
        # Like items of a collection share their nodes, so the first of them stands for all.
        firsts: dict[tuple[str, type], Part] = {}
        like = {part: firsts.setdefault((part.prefix, part.cls), part) for part in world.parts}
        things = ByIdentity[Part | _Item]((part.instance, like[part]) for part in world.parts)
        for field in world.fields.values():
            kind = _NODE_KINDS[field.kind]
            if kind in _METHOD_LABELS or field.kind in (Kind.STATE, Kind.FLOAT_STATE):
                node = ProcessDAGNode(field.flat.rstrip("."), kind)
                for owner, entity in zip_longest(field.owners, field.entities):
                    item = things[entity] = _Item(node, like[owner])
                    self._attributes[item.owner, field.name][item] = None
        for part in world.parts:
            for name, held in part.held.items():
                found = (things[each.thing] for each in held if each.thing in things)
                self._attributes[like[part], name] |= dict.fromkeys(found)
        self._actors = [
            (each, _item_for(each))
            for each in callbacks
            if each.binding.role.job in (Purpose.PROCESS, Purpose.EVENT)
            and each.part is like[each.part]
        ]
        for callback, item in self._actors:
            if callback.binding.field:
                self._attributes[callback.part, callback.binding.field] = {item: None}
            if item.node.kind == "process":
                self._nodes.setdefault(item.node.key, item)

    def graph(self) -> ProcessDAG:
        root = self._root
        for callback, actor in self._actors:
            function = inspect.unwrap(callback.binding.function)
            if self._definition(function) is None:
                raise callback.part.error(
                    callback.binding.name, "has no source to draw a graph from"
                )
            arguments: list[Values] = [
                {callback.part: None},
                {root: None} if callback.part.parent else {},
            ]
            self.follow(actor, _Method(function, None), arguments, {})
        members = defaultdict(list)
        for key, item in self._nodes.items():
            if item.owner.parent is not None:
                members[re.sub(r"\[.*?\]", "[]", item.owner.path)].append(key)
        blocks = (
            ProcessDAGBlock(
                path.removesuffix("[]"),
                tuple(keys),
                "component_collection" if path.endswith("]") else "component",
            )
            for path, keys in members.items()
        )
        nodes = tuple(item.node for item in self._nodes.values())
        return ProcessDAG(nodes, tuple(self._edges), tuple(blocks))

    def attribute(self, part: Part, name: str) -> Values:
        if (part, name) in self._attributes:
            return self._attributes[part, name]
        value = inspect.getattr_static(part.cls, name, None)
        return {_Method(inspect.unwrap(value), part): None} if inspect.isfunction(value) else {}

    def connect(self, actor: _Item, item: _Item, label: str) -> None:
        for each in (actor, item):
            self._nodes.setdefault(each.node.key, each)
        ends = (item, actor) if _TOWARDS_PROCESS.fullmatch(label) else (actor, item)
        self._edges[ProcessDAGEdge(ends[0].node.key, ends[1].node.key, label)] = None

    def follow(
        self, actor: _Item, method: _Method, arguments: list[Values], keywords: dict[str, Values]
    ) -> Values:
        """Add the edges of a function that `actor` runs, and return what it may return."""
        function = method.function
        arguments = arguments if method.owner is None else [{method.owner: None}, *arguments]
        positional = function.__code__.co_varnames[: function.__code__.co_argcount]
        names = dict(zip(positional, arguments, strict=False)) | keywords
        visit = (actor.node.key, function, *((name, *values) for name, values in names.items()))
        if visit not in self._visited:
            self._visited[visit] = {}
            if definition := self._definition(function):
                reader = _Reader(self, actor, self._names_in(function, definition), names)
                for statement in definition.body * 2:  # a loop may use a name before it assigns it
                    reader.visit(statement)
                self._visited[visit] = reader.returned
        return self._visited[visit]


def _item_for(callback: PartCallback) -> _Item:
    binding = callback.binding
    if binding.role.job is Purpose.EVENT:
        return _Item(
            ProcessDAGNode(f"{callback.part.prefix}{binding.field}", "event"), callback.part
        )
    part, size = callback.part, binding.role.copies
    is_swept = isinstance(size, str) and part.kind_named(size) is Kind.PARAM
    details = None if is_swept else callback.copies(), binding.role.priority, binding.spawnable
    node = ProcessDAGNode(part.prefix + binding.name, "process", *details)
    return _Item(node, callback.part)


def _merged(alternatives: Iterable[Values | None]) -> Values:
    return {value: None for values in alternatives for value in values or ()}


class _Reader(ast.NodeVisitor):
    """Each visit gives the values that its expression may have."""

    def __init__(
        self, inference: _Inference, actor: _Item, names: Names, variables: dict[str, Values]
    ):
        self._inference, self._actor, self._function = inference, actor, names.function
        self._value_of, self._names = names.value_of, variables
        self.returned: Values = {}

    def generic_visit(self, node: ast.AST) -> Values:
        return _merged([self.visit(child) for child in ast.iter_child_nodes(node)])

    def _bind(self, target: ast.AST, values: Values) -> None:
        self.visit(target)
        for name in ast.walk(target):
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                self._names[name.id] = _merged([self._names.get(name.id), values])

    def visit_Name(self, node: ast.Name) -> Values:
        value = self._value_of(node)
        value = closed_over(self._function).get(node.id, value)
        if inspect.isfunction(value):
            return {_Method(inspect.unwrap(value), None): None}
        return self._names.get(node.id, {})

    def visit_Attribute(self, node: ast.Attribute) -> Values:
        if inspect.isfunction(value := self._value_of(node)):
            return {_Method(value, None): None}
        return self._attribute_of(self.visit(node.value), node)

    def _attribute_of(self, owners: Values, node: ast.Attribute) -> Values:
        parts = (owner for owner in owners if isinstance(owner, Part))
        values = _merged(self._inference.attribute(part, node.attr) for part in parts)
        states = [v for v in values if isinstance(v, _Item) and v.node.kind.endswith("state")]
        for state in states:
            self._inference.connect(
                self._actor, state, "read" if isinstance(node.ctx, ast.Load) else "write"
            )
        return {} if states else values

    def visit_Subscript(self, node: ast.Subscript) -> Values:
        self.visit(node.slice)
        return self.visit(node.value)  # type: ignore[no-any-return]

    def visit_Assign(self, node: ast.Assign) -> None:
        values = self.visit(node.value)
        for target in node.targets:
            self._bind(target, values)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Attribute):
            self.visit(ast.Attribute(node.target.value, node.target.attr, ast.Load()))
        self.generic_visit(node)

    def _visit_binding(self, node: Any) -> Values:
        source = node.iter if hasattr(node, "iter") else node.value
        self._bind(node.target, self.visit(source) if source else {})
        return self.generic_visit(node)

    visit_AnnAssign = visit_NamedExpr = visit_For = visit_comprehension = _visit_binding

    def visit_Return(self, node: ast.Return) -> None:
        self.returned = _merged([self.returned, self.generic_visit(node)])

    def visit_Call(self, call: ast.Call) -> Values:
        target = self._value_of(call.func)
        if target is _processes.spawn and call.args and isinstance(call.args[0], ast.Call):
            return self._call(call.args[0], spawned=True)
        return self._call(call, spawned=False)

    def _call(self, call: ast.Call, spawned: bool) -> Values:
        arguments = [self.visit(argument) for argument in call.args]
        keywords = {each.arg or "": self.visit(each.value) for each in call.keywords}
        target = self._value_of(call.func)
        for verb, label in _VERB_LABELS.items():
            if target is verb and arguments:
                return self._connect_all(arguments[0], lambda item, label=label: label)
        results = []
        if inherited := self._inherited(call.func):
            callees = inherited
        elif isinstance(call.func, ast.Attribute) and not inspect.isfunction(target):
            name, receivers = call.func.attr, self.visit(call.func.value)
            results.append(
                self._connect_all(
                    receivers, lambda item: _METHOD_LABELS.get(item.node.kind, {}).get(name)
                )
            )
            callees = self._attribute_of(receivers, call.func)
        else:
            callees = self.visit(call.func)
        for callee in callees:
            if isinstance(callee, _Method):
                actor = self._spawn(callee) if spawned else self._actor
                result = self._inference.follow(actor, callee, arguments, keywords)
                results.append({actor: None} if spawned else result)
        is_builtin = getattr(target, "__module__", None) == "builtins"  # min(), enumerate(), ...
        return _merged(arguments if is_builtin else results)

    def _inherited(self, node: ast.expr) -> Values:
        """The methods that `super().name` may be."""
        match node:
            case ast.Attribute(ast.Call(ast.Name("super"), []), name):
                cls = closed_over(self._function).get("__class__")
                selves = self._names.get(self._function.__code__.co_varnames[0], {}) if cls else {}
                methods = (
                    (getattr(super(cls, part.cls), name, None), part)
                    for part in selves
                    if isinstance(part, Part)
                )
                return {
                    _Method(inspect.unwrap(f), part): None
                    for f, part in methods
                    if inspect.isfunction(f)
                }
        return {}

    def _spawn(self, method: _Method) -> _Item:
        owner = method.owner or self._actor.owner
        name = (owner.prefix if method.owner else "") + method.function.__name__
        item = _Item(ProcessDAGNode(name, "process", spawnable=True), owner)
        self._inference.connect(self._actor, item, "spawn")
        return item

    def _connect_all(self, values: Values, label_for: Any) -> Values:
        """Returns the events and processes among them, since their handles stand for them."""
        items = [value for value in values if isinstance(value, _Item)]
        for item in items:
            if label := label_for(item):
                self._inference.connect(self._actor, item, label)
        return {item: None for item in items if item.node.kind in ("event", "process")}
