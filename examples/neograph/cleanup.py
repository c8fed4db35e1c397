"""A NeoGraph graph with a typed question, and a plain `NodeInterrupt`."""

import neograph_engine as ng

import hgateway_sdk as hg
from hgateway_sdk import neograph


class Node(ng.GraphNode):
    def __init__(self, name):
        super().__init__()
        self.name = name

    def get_name(self):
        return self.name


class Choose(Node):
    def run(self, input):
        folders = [hg.Choice("build/", "Build output"), hg.Choice("cache/", "Download cache")]
        content = hg.SingleDecisionContent("Which folder should go?", folders)
        answer = neograph.raise_interrupt(input, "folder", content)
        return [ng.ChannelWrite("folder", answer["selected"])]


class Delete(Node):
    def run(self, input):
        folder, answer = input.state.get("folder"), input.ctx.resume_value
        if answer is None:
            raise ng.NodeInterrupt({"cmd": f"rm -r {folder}"}, reason="This command needs approval")
        verb = "Would delete" if answer["approved"] else "Kept"
        return [ng.ChannelWrite("result", f"{verb} {folder}")]


ng.NodeFactory.register_type("choose", lambda name, config, context: Choose(name))
ng.NodeFactory.register_type("delete", lambda name, config, context: Delete(name))
definition = {
    "name": "cleanup",
    "channels": {"folder": {"reducer": "overwrite"}, "result": {"reducer": "overwrite"}},
    "nodes": {"choose": {"type": "choose"}, "delete": {"type": "delete"}},
    "edges": [
        {"from": "__start__", "to": "choose"},
        {"from": "choose", "to": "delete"},
        {"from": "delete", "to": "__end__"},
    ],
}
engine = ng.GraphEngine.compile(definition, ng.NodeContext(), ng.InMemoryCheckpointStore())

result = hg.run(engine, ng.RunConfig(thread_id="cleanup"), channels="#ops")
print(result.output["channels"]["result"]["value"])
