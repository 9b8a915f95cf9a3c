"""The graph of a model's processes and fields, and its Mermaid and DOT forms."""

import graphlib
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class ProcessDAGNode:
    """A process or a field in a ProcessDAG, with its `name` and its `kind`, such as "process".

    A process also has its `priority`, whether it is `spawnable`, and its number of `copies`, which
    is None if a parameter decides that.
    """

    name: str
    kind: str
    copies: int | None = 1  # None if a parameter decides
    priority: float | tuple[float, ...] = 0
    spawnable: bool = False

    @property
    def key(self) -> str:
        """Its kind and its name, as in "process:arrivals". Edges and blocks refer to it by this."""
        return f"{self.kind}:{self.name}"


@dataclass(frozen=True)
class ProcessDAGEdge:
    """An arrow from the node whose key is `source` to `target`. Its `label` names the use."""

    source: str
    target: str
    label: str


@dataclass(frozen=True)
class ProcessDAGBlock:
    """One component, or collection, in a ProcessDAG.

    It has a `name` and a `kind`, and its `members` are the keys of the nodes that it declares.
    """

    name: str
    members: tuple[str, ...]
    kind: str


@dataclass(frozen=True)
class ProcessDAG:
    """Which processes use which fields, read from their source. `model.process_dag()` gives one.

    It has tuples of `nodes`, `edges` and `blocks`, with a block for each component.
    """

    nodes: tuple[ProcessDAGNode, ...]
    edges: tuple[ProcessDAGEdge, ...]
    blocks: tuple[ProcessDAGBlock, ...]

    def topological_order(self) -> tuple[str, ...]:
        """Return the nodes' keys, each after its sources. Raises ValueError if there is a cycle."""
        sorter = graphlib.TopologicalSorter[str]({node.key: () for node in self.nodes})
        for edge in self.edges:
            sorter.add(edge.target, edge.source)
        try:
            return tuple(sorter.static_order())
        except graphlib.CycleError as error:
            raise ValueError(f"the graph has a cycle: {' -> '.join(error.args[1])}") from None

    def to_mermaid(self, direction: str = "TD") -> str:
        """Return the graph as the text of a Mermaid flowchart.

        `direction` is "TD", "TB", "BT", "LR" or "RL". Anything else raises ValueError.
        """
        _check_choice("direction", direction, ("TD", "TB", "BT", "LR", "RL"))
        ids = {node.key: f"n{number}" for number, node in enumerate(self.nodes)}
        lines = [f"flowchart {direction}"]
        for number, (block, nodes) in enumerate(self._groups()):
            shapes = ("{}[{}]" if node.kind == "process" else "{}[({})]" for node in nodes)
            body = [
                "    " + shape.format(ids[node.key], _mermaid_text(node.name))
                for node, shape in zip(nodes, shapes, strict=True)
            ]
            if block is not None:
                heading = f"    subgraph b{number}[{_mermaid_text(block.name)}]"
                body = [heading, *(f"    {line}" for line in body), "    end"]
            lines += body
        lines += [f"    {ids[e.source]} -->|{e.label}| {ids[e.target]}" for e in self.edges]
        return "\n".join(lines)

    def to_dot(self, rankdir: str = "TB") -> str:
        """Return the graph as text in Graphviz's DOT language.

        `rankdir` is "TB", "BT", "LR" or "RL". Anything else raises ValueError.
        """
        _check_choice("rankdir", rankdir, ("TB", "BT", "LR", "RL"))
        lines = ["digraph ProcessDAG {", f"    rankdir={rankdir};"]
        for number, (block, nodes) in enumerate(self._groups()):
            body = [
                f"    {_dot_text(node.key)} [label={_dot_text(node.name)}, "
                f"shape={'box' if node.kind == 'process' else 'ellipse'}];"
                for node in nodes
            ]
            if block is not None:
                heading = f"    subgraph cluster_{number} {{"
                body = [f"    label={_dot_text(block.name)};", *body]
                body = [heading, *(f"    {line}" for line in body), "    }"]
            lines += body
        lines += [
            f"    {_dot_text(e.source)} -> {_dot_text(e.target)} [label={_dot_text(e.label)}];"
            for e in self.edges
        ]
        return "\n".join([*lines, "}"])

    def _groups(self) -> Iterator[tuple[ProcessDAGBlock | None, list[ProcessDAGNode]]]:
        ungrouped = {node.key: node for node in self.nodes}
        for block in self.blocks:
            yield block, [ungrouped.pop(key) for key in block.members]
        yield None, list(ungrouped.values())


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def _mermaid_text(text: str) -> str:
    """Anything that Mermaid might read as syntax, Markdown or HTML becomes a character code."""
    return '"' + "".join(c if c.isalnum() or c in "_ ." else f"#{ord(c)};" for c in text) + '"'


def _dot_text(text: str) -> str:
    for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("&", "&amp;"), ("\n", "\\n")):
        text = text.replace(plain, escaped)
    return f'"{text}"'
