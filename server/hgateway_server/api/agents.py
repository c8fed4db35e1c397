"""The routes that agents call, and those of their models that the SDK does not define."""

from functools import partial
from typing import Annotated, Literal

from aiohttp import web
from pydantic import AfterValidator, BaseModel, Field

from hgateway_routing.core import Core
from hgateway_routing.requests.local_answers import LocalAnswers
from hgateway_routing.requests.masking import MaskedCall, masked_question
from hgateway_routing.rules.agents import Agent, key_hash
from hgateway_routing.threads import off_loop_if
from hgateway_sdk._shared import (
    AgentReply,
    CallBody,
    CallResults,
    CallStatus,
    Claim,
    LocalAnswer,
    LocalRuling,
    NextQuestion,
    ReadReceipt,
    Reasoned,
    Receipt,
    Registration,
    ResultBody,
    ResultsTaken,
    Status,
    UserMessage,
    Wanted,
    content_digest,
)

from .common import ApiError, bearer_token
from .routes import HttpCall, Routes

LONGEST_WAIT_SECONDS = 300
LONGEST_KEPT_SECONDS = 3600

routes = Routes("/api/v1/sdk", "agentKey")


class Registered(BaseModel):
    """An accepted question. The same question always gets the same id."""

    hitl_instance_id: str
    status: Literal["raised", "withdrawn"]
    content_changed: bool = False
    gateway_only: bool = Field(
        default=False,
        description="A rule or an approver list applies: take no approval but the gateway's.",
    )


class Reported(BaseModel):
    id: str


class Polling(BaseModel):
    wait: Annotated[
        float,
        Field(ge=0, description=f"Seconds. More than {LONGEST_WAIT_SECONDS} counts as that."),
        AfterValidator(lambda seconds: min(seconds, LONGEST_WAIT_SECONDS)),
    ] = 0
    keep_alive: Annotated[
        float,
        Field(
            ge=0,
            description="Wait this many seconds in all, and send a blank after each `wait`. "
            f"More than {LONGEST_KEPT_SECONDS} counts as that.",
        ),
        AfterValidator(lambda seconds: min(seconds, LONGEST_KEPT_SECONDS)),
    ] = 0

    @property
    def seconds(self) -> float:
        return self.wait and max(self.wait, self.keep_alive)


class QuestionPolling(Polling):
    after: int = Field(default=0, ge=0, description="The last question_id that was seen.")


class Held(BaseModel):
    lease: str


async def identify(core: Core, http: web.Request) -> Agent:
    key = bearer_token(http)
    if agent := core.policy().agent_with_key(key) or await core.keys.agent_with(key):
        core.activity.note_seen(agent.name, key_hash(key))
        return agent
    message = "The agent key is missing or wrong. Send it as `Authorization: Bearer KEY`."
    raise ApiError(401, "unauthorized", message)


@routes("register", "POST /hitl/register")
async def _register(call: HttpCall[Agent], body: Registration) -> Registered:
    """Ask a question."""
    digest = content_digest(call.sent["content"])
    masked = await off_loop_if(call.is_large, masked_question, body, call.core.masking)
    request = await call.core.agents.register(call.caller, masked, digest)
    # Existing clients take any other status for a refusal, so a resolved request is "raised".
    return Registered(
        hitl_instance_id=request.id,
        status="withdrawn" if request.state == "withdrawn" else "raised",
        content_changed=request.last_digest is not None,
        gateway_only=request.terms.is_gateway_only,
    )


@routes("answerLocally", "POST /hitl/local-answers")
async def _answer_locally(call: HttpCall[Agent], body: LocalAnswer) -> LocalRuling:
    """Ask whether a response that the agent's own application gave may stand."""
    core = call.core
    return await LocalAnswers(core.store, core.queries, core.policy()).rule(call.caller, body)


@routes("fetch", "GET /hitl/{id}")
async def _fetch(call: HttpCall[Agent], query: Polling) -> Status:
    """Read a request's status, or wait for its outcome."""
    return await call.core.pickups.fetch(call.caller, call.id, query.seconds)


@routes("withdraw", "DELETE /hitl/{id}")
async def _withdraw(call: HttpCall[Agent], query: Reasoned) -> Status:
    """Withdraw a request."""
    return await call.core.pickups.withdraw(call.caller, call.id, query)


@routes("confirm", "POST /hitl/{id}/delivered")
async def _confirm(call: HttpCall[Agent], body: Receipt) -> Status:
    """Confirm that an answer has arrived."""
    return await call.core.pickups.confirm(call.caller, call.id, body)


@routes("read", "POST /hitl/{id}/read")
async def _read(call: HttpCall[Agent], body: ReadReceipt) -> Status:
    """Say what the asking code made of an answer."""
    return await call.core.pickups.note_read(call.caller, call.id, body.reading)


@routes("result", "POST /hitl/{id}/result")
async def _result(call: HttpCall[Agent], body: ResultBody) -> Reported:
    """Say what came of an answer."""
    await call.core.calls.report(call.caller, call.id, body)
    return Reported(id=call.id)


@routes("question", "GET /hitl/{id}/messages")
async def _question(call: HttpCall[Agent], query: QuestionPolling) -> NextQuestion:
    """Wait for a person's question about a request."""
    return await call.core.questions.fetch(call.caller, call.id, query.after, query.seconds)


@routes("reply", "POST /hitl/{id}/messages")
async def _reply(call: HttpCall[Agent], body: AgentReply) -> Reported:
    """Reply to a person's question."""
    await call.core.questions.reply(call.caller, call.id, body)
    return Reported(id=call.id)


async def _invalid_call(call: HttpCall[Agent], error: ApiError) -> CallStatus | None:
    """Allow an observed agent's call although it is not valid, as when it is over a limit."""
    sent = call.sent if isinstance(call.sent, dict) else {}
    tool, args = sent.get("tool"), sent.get("args")
    if not (call.caller.observes and isinstance(tool, str) and isinstance(args, dict)):
        return None
    name = "".join(filter(str.isprintable, tool[:100])).strip() or "?"
    body = CallBody(tool=name, args={}, attempt="-", invalid=str(error)[:1000])
    masked = MaskedCall(body, call.core.masking, key="").body
    status = await call.core.calls.judge(call.caller, masked, lambda: call.is_wanted)
    return status.model_copy(update={"args": args}) if status.verdict == "allow" else None


@routes("call", "POST /calls", if_invalid=_invalid_call)
async def _call(call: HttpCall[Agent], body: CallBody, query: Polling) -> CallStatus:
    """Ask whether a tool may run, or keep waiting."""
    calls, agent, is_wanted = call.core.calls, call.caller, lambda: call.is_wanted
    mask = partial(MaskedCall, body, call.core.masking, bearer_token(call.http), call.is_large)
    masked = await off_loop_if(call.is_large, mask)
    status = await calls.judge(agent, masked.body, is_wanted, unmasked=masked.unmasked)

    async def restored(status: CallStatus) -> CallStatus:
        return await off_loop_if(call.is_large and status.args, masked.restored, status)

    async def wait() -> CallStatus:
        waiting = calls.wait(agent, status.id, body.attempt, query.seconds, is_wanted)
        return await restored(await waiting)

    if status.verdict == "pending" and query.wait and not body.step:
        call.then = wait
    return await restored(status)


@routes("callResult", "POST /calls/{id}/result")
async def _call_result(call: HttpCall[Agent], body: ResultBody) -> Reported:
    """Say what came of a call."""
    await call.core.calls.report(call.caller, call.id, body)
    return Reported(id=call.id)


@routes("callResults", "POST /calls/results")
async def _call_results(call: HttpCall[Agent], body: CallResults) -> ResultsTaken:
    """Say what came of several calls."""
    return ResultsTaken(refused=await call.core.calls.report_all(call.caller, body))


@routes("sessions", "GET /sessions")
async def _sessions(call: HttpCall[Agent]) -> Wanted:
    """Ask whether to send users' messages."""
    return Wanted(wanted=call.caller.session is not None)


@routes("sessionMessage", "POST /sessions/{session}/messages")
async def _session_message(call: HttpCall[Agent], body: UserMessage) -> Wanted:
    """Say what the user wrote in a session."""
    await call.core.sessions.add_message(call.caller, call.http.match_info["session"], body)
    return Wanted(wanted=call.caller.session is not None)


@routes("claim", "POST /queues/{queue}/claim")
async def _claim(call: HttpCall[Agent], query: Polling) -> Claim | None:
    """Take the next answer from a queue."""
    queue, is_wanted = call.http.match_info["queue"], lambda: call.is_wanted
    return await call.core.pickups.claim(call.caller, queue, query.seconds, is_wanted)


@routes("claimQuestion", "POST /queues/{queue}/questions")
async def _claim_question(call: HttpCall[Agent], query: Polling) -> NextQuestion:
    """Take a person's question about any of a queue's requests."""
    queue, is_wanted = call.http.match_info["queue"], lambda: call.is_wanted
    return await call.core.questions.claim(call.caller, queue, query.seconds, is_wanted)


@routes("renew", "POST /queues/{queue}/renew")
async def _renew(call: HttpCall[Agent], body: Held) -> None:
    """Extend a lease."""
    await call.core.pickups.renew(call.caller, call.http.match_info["queue"], body.lease)


@routes("release", "POST /queues/{queue}/release")
async def _release(call: HttpCall[Agent], body: Held) -> None:
    """End a lease."""
    await call.core.pickups.release(call.caller, call.http.match_info["queue"], body.lease)
