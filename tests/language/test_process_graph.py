"""The process graph, and its Mermaid and DOT forms."""

import pytest

import cimba.sim as sim


def edges_of(model):
    return {f"{e.source} {e.label} {e.target}" for e in model.process_dag().edges}


class Everything(sim.Model):
    queue: sim.Queue
    store: sim.Store
    lines: sim.PQueues = sim.count(2)
    desk: sim.Resource
    changed: sim.Condition
    count: sim.State
    level: sim.FloatState
    b: sim.Processes

    @sim.event
    def bell(self):
        self.level = 1.0

    @sim.process
    def a(self):
        yield self.queue.put(1)
        yield self.store.put(1)
        line = min(self.lines, key=len)
        line.put(1)
        self.changed.signal()
        self.count += 1
        sim.interrupt(self.b[0])
        sim.spawn(self.guest())

    def guest(self):
        yield self.desk.acquire()
        yield self.bell.schedule(1).wait_event()

    @sim.process(copies=3, priority=2)
    def b(self):
        self.queue.get(self.count)
        self.store.get()
        self.store.take()
        for line in self.lines:
            line.get()
            line.take()
        self.changed.wait_for(lambda: self.level > 0)


def test_every_kind_of_edge():
    assert edges_of(Everything()) == {
        "process:a put queue:queue",
        "process:a store_put store:store",
        "process:a pq_put pqueues:lines",
        "process:a signal condition:changed",
        "process:a write state:count",
        "state:count read process:a",
        "process:a interrupt process:b",
        "process:a spawn process:guest",
        "process:guest uses resource:desk",
        "process:guest schedule event:bell",
        "event:bell wait_event process:guest",
        "event:bell write fstate:level",
        "queue:queue get process:b",
        "state:count read process:b",
        "store:store store_get process:b",
        "store:store store_take process:b",
        "pqueues:lines pq_get process:b",
        "pqueues:lines pq_take process:b",
        "condition:changed wait_for process:b",
        "fstate:level read process:b",
    }
    assert sim.ProcessDAGNode("b", "process", 3, 2) in Everything().process_dag().nodes
    with pytest.raises(ValueError, match="cycle"):
        Everything().process_dag().topological_order()


def send(item, to):
    yield to.put(item)


class Stage(sim.Component):
    inbox: sim.Store
    outbox: sim.Store

    @sim.process
    def work(self, env):
        yield from send((yield self.inbox.take()), to=self.outbox)


class SlowStage(Stage):
    def work(self, env):
        yield sim.hold(1)
        yield from super().work(env)


class Line(sim.Model):
    first: Stage = Stage()
    rest: list[Stage] = [SlowStage(inbox=first.outbox)]


def test_the_graph_follows_helpers_inheritance_and_wiring():
    graph = Line().process_dag()
    assert graph.topological_order() == (
        "store:first__inbox",
        "process:first__work",
        "store:first__outbox",
        "process:rest__work",
        "store:rest__outbox",
    )
    blocks = [(block.name, block.kind, len(block.members)) for block in graph.blocks]
    assert blocks == [("first", "component", 3), ("rest", "component_collection", 2)]


def graph_with(name):
    nodes = sim.ProcessDAGNode(name, "process"), sim.ProcessDAGNode("end", "queue")
    edge = sim.ProcessDAGEdge(nodes[0].key, nodes[1].key, "put")
    return sim.ProcessDAG(
        nodes, (edge,), (sim.ProcessDAGBlock(name, (nodes[0].key,), "component"),)
    )


def test_mermaid_keeps_names_as_text():
    text = '"a#34;#93;#60;b#62;#10;"'
    assert graph_with('a"]<b>\n').to_mermaid("LR").splitlines() == [
        "flowchart LR",
        f"    subgraph b0[{text}]",
        f"        n0[{text}]",
        "    end",
        '    n1[("end")]',
        "    n0 -->|put| n1",
    ]


def test_dot_keeps_names_as_text():
    text = r"a\"\\\n"
    assert graph_with('a"\\\n').to_dot().splitlines() == [
        "digraph ProcessDAG {",
        "    rankdir=TB;",
        "    subgraph cluster_0 {",
        f'        label="{text}";',
        f'        "process:{text}" [label="{text}", shape=box];',
        "    }",
        '    "queue:end" [label="end", shape=ellipse];',
        f'    "process:{text}" -> "queue:end" [label="put"];',
        "}",
    ]


@pytest.mark.parametrize("method", ["to_mermaid", "to_dot"])
def test_an_unknown_direction_is_refused(method):
    with pytest.raises(ValueError, match="must be one of"):
        getattr(graph_with("a"), method)("up")


def test_a_process_without_source_is_refused_by_name():
    namespace = {}
    exec("def typed_in(env): ...", namespace)
    model = Line()
    model.process(namespace["typed_in"])
    with pytest.raises(sim.ModelError, match=r"Line\.typed_in has no source"):
        model.process_dag()
