import datetime

from tests.support.harness import eventually

FORWARD = "forward-to-secondary-responder"
APPROVE = {"decision": "approve"}


def mail(*names):
    return [f"{name}@example.com" for name in names]


def rule(**effects):
    return {"name": "all", "when": True, **effects}


def day(after=0):
    return (datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=after)).date().isoformat()


async def go_away(slack, name, cover=None, first=-1, last=2):
    person = slack.person(name)
    await person.command("/hgateway away")
    await person.wait_for_modal("First day")
    values = {"First day": day(first), "Last day": day(last)}
    await person.submit(values | ({"Cover": f"@{cover}"} if cover else {}))
    return await person.wait_for_modal("You are away")


async def happened(gateway, request_id, event):
    async def is_audited():
        return event in await gateway.events(request_id)

    await eventually(is_audited)
