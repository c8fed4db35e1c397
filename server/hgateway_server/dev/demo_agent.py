"""The demo's agent: it settles a complaint, and asks the team at each step that matters."""

from typing import Any, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph

import hgateway_sdk as hg

COMPLAINT = {
    "order": 1042,
    "paid": 349,
    "customer": {"email": "customer@example.com", "card": "4242 4242 4242 4242"},
    "messages": [
        {"type": "human", "content": "My espresso machine arrived with a cracked water tank."},
        {"type": "ai", "content": "I am sorry. Could you send a photo of the box and the tank?"},
        {"type": "human", "content": "Sent. It was a present, so I need this sorted by Friday."},
    ],
}


class Case(TypedDict, total=False):
    order: int
    paid: float
    customer: dict[str, str]
    messages: list[dict[str, str]]
    upheld: bool
    remedy: str
    refunded: float
    reply: str


def support_agent(patience: float) -> Any:
    """Build the graph. A refund that waits `patience` seconds goes to the team's lead as well."""

    @hg.hitl_node(channels="#ops")
    def triage(state: Case) -> Case:
        answer = hg.raise_approval(
            "uphold-claim",
            f"**Uphold the damage claim on order {state['order']}?**\n\n"
            "- The espresso machine arrived with a cracked tank\n"
            "- The photos match the courier's damage report\n"
            "- It is this customer's first claim",
        )
        return {"upheld": answer["decision"] == "approve"}

    @hg.hitl_node(channels="#ops")
    def choose_remedy(state: Case) -> Case:
        options = [
            hg.Choice("refund", "Refund", "Back on their card in three days"),
            hg.Choice("replacement", "Replacement", "Out of stock for two weeks"),
        ]
        prompt = "**What do we offer?** The customer needs it sorted by Friday."
        return {"remedy": hg.raise_pick_one_option("remedy", prompt, options=options)["selected"]}

    @hg.hitl_node(channels="#ops", secondary_users="lead@example.com")
    def refund(state: Case) -> Case:
        pay = hg.Choice("approve", "Refund", irreversible=True, impact_hint="The money leaves now.")
        answer = hg.raise_approval_with_edits(
            "refund",
            f"**Refund order {state['order']}?**",
            choices=[pay, hg.Choice("reject", "Decline")],
            modifiable=[
                hg.ModifiableField("amount", "Amount (€)", state["paid"], hg.FieldType.NUMBER)
            ],
            ttl_seconds=patience,
            on_expiry=hg.OnExpiry.FORWARD_TO_SECONDARY,
        )
        amount = answer.get("values", {}).get("amount", state["paid"])
        return {"refunded": amount if answer["decision"] == "approve" else 0}

    @hg.hitl_node(channels="#ops")
    def write_back(state: Case) -> Case:
        if state.get("refunded"):
            news = f"We have refunded €{state['refunded']} to your card."
        elif state.get("remedy") == "replacement":
            news = "A new machine will leave our warehouse in two weeks."
        else:
            news = "We cannot refund this order."
        draft = f"We are sorry about your espresso machine. {news}"
        return {"reply": hg.raise_draft("reply", "**Check my reply**", draft=draft)["content"]}

    graph = StateGraph(Case)
    graph.add_node(triage).add_node(choose_remedy).add_node(refund).add_node(write_back)
    graph.add_edge(START, "triage")
    graph.add_conditional_edges("triage", _after_triage)
    graph.add_conditional_edges("choose_remedy", _after_remedy)
    graph.add_edge("refund", "write_back").add_edge("write_back", END)
    return graph.compile(checkpointer=InMemorySaver())


def _after_triage(state: Case) -> str:
    return "choose_remedy" if state["upheld"] else "write_back"


def _after_remedy(state: Case) -> str:
    return "refund" if state["remedy"] == "refund" else "write_back"


def explain(question: str, request: hg.QuestionedRequest) -> str:
    """Answer a person's question from the state. A real agent would ask its model."""
    case = request.state
    said = [each["content"] for each in case["messages"] if each["type"] == "human"]
    return f"They paid €{case['paid']} for order {case['order']}, and wrote: “{' '.join(said)}”"
