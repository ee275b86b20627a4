"""A DAG's tasks as a drawing, coloured by one run."""

from headwater.model.definitions import DagDefinition
from headwater.model.runs import Run
from headwater.operations.histories import telling_state
from headwater.rules.topology import Node, task_topology
from headwater.store import histories
from headwater.store.database import Transaction
from headwater.web.drawings import NODES_PER_PAGE, Drawing, Face, draw
from headwater.web.formats import shortened
from headwater.web.links import Links
from headwater.web.paging import Page, numbered


def task_graph(
    tx: Transaction, to: Links, definition: DagDefinition, run: Run | None, number: int
) -> tuple[Drawing, Page[Node]]:
    topology = task_topology(definition)
    page = numbered(to, topology.in_order, number, NODES_PER_PAGE)
    tasks = {task.task_id: task for task in definition.tasks}
    counts = histories.count_states(tx, [run.id], [n.name for n in page.rows]) if run else {}

    def face(node: Node) -> Face:
        task, states = tasks[node.name], counts.get((run.id, node.name)) if run else None
        title, note = task.display_name or task.task_id, shortened(task.operator, 22)
        if run is None or states is None:
            source = f"{to.dag(definition.dag_id, '/source')}#L{task.line or 1}"
            return Face(title, note, None, source)
        many = f"{states.total():,} of {shortened(task.operator, 15)}"
        url = to.task(run.dag_id, run.run_id, task.task_id)
        return Face(title, many if states.total() > 1 else note, telling_state(states), url)

    return draw(topology, page.rows, face), page
