"""A thread on the tests' LangGraph server, as its owner and its responders see it."""

from tests.support.harness import eventually

LABELS = {"approve": "Approve", "reject": "Reject"}


async def answer(slack, name, decision="approve"):
    card = await slack.wait_for_message("#ops", containing=f"Allow {name}?", within=30)
    assert (await slack.person("ana").click(card, LABELS[decision])).ok
    return card


def request_of(card):
    return card.metadata["event_payload"]["id"]


async def delivery_ends(gateway, card, state):
    async def probe():
        delivery = (await gateway.core.store.get(request_of(card))).delivery
        return delivery.state == state and delivery

    return await eventually(probe, within=60)


class Thread:
    def __init__(self, client, thread_id):
        self.client = client
        self.id = thread_id

    @classmethod
    async def start(cls, client, graph, input=None, **options):
        thread = cls(client, (await client.threads.create())["thread_id"])
        await client.runs.create(thread.id, graph, input=input or {"log": []}, **options)
        return thread

    async def runs(self):
        return await self.client.runs.list(self.id, limit=100)

    async def resumes(self):
        """The ids of the requests that the gateway has resumed it with, oldest first."""
        tags = [run["metadata"].get("hitl_instance_id") for run in reversed(await self.runs())]
        return [tag for tag in tags if tag]

    async def at_rest(self):
        """Its state, once no run is under way."""

        async def probe():
            if all(run["status"] not in ("pending", "running") for run in await self.runs()):
                return await self.client.threads.get_state(self.id)
            return None

        return await eventually(probe, within=60)

    async def result(self):
        """Its values, once it has ended."""

        async def probe():
            state = await self.at_rest()
            return not state["tasks"] and state["values"]

        return await eventually(probe, within=60)
