"""What the gateway shares with the SDK. Besides the public names, it may import only this module.

Agents must not: none of this is public. The gateway also reads a few private members of content,
such as `_refusal` and `_options`.
"""

from ._client.hosting import first_of
from ._content_base import CONTENT_TYPES, content_from_wire, content_to_wire
from ._drivers.dialogue import (
    Ask,
    Dialogue,
    DialogueState,
    follow,
    identity_in,
    interrupt_identity,
)
from ._errors import validation_problems
from ._features import PRIORITIES, Priority, feature_problems
from ._fields import is_date, is_number, is_text, same
from ._gate.arguments import Arguments as CallArguments
from ._gate.client import OutgoingCall, ToolCall
from ._gate.values import BadArguments
from ._gate.verdict import invalid, sendable
from ._langgraph.interrupts.shapes import calls_sharing, dialogue_for
from ._langgraph.interrupts.tool_messages import approved_calls, comes_from_state, result_at
from ._langgraph.markers import is_foreign, marked_request, outermost_task_id, raised_by_task
from ._mcp import shared as mcp
from ._protocol.call_content import (
    CallContent,
    LargeValue,
    abridged,
    answered,
    argument_at,
    call_content,
    is_large,
    masks_in,
    shown_content,
)
from ._protocol.calls import (
    CallBody,
    CallResult,
    CallResults,
    CallStatus,
    ResultBody,
    ResultsTaken,
    UserMessage,
    Wanted,
)
from ._protocol.coverage import (
    EVERY_FIELD,
    Coverage,
    bound_content_digest,
    canonical,
    fields_of,
    is_go_ahead,
    is_refusal,
    json_digest,
    overrules,
    state_digest,
)
from ._protocol.durations import parse_duration
from ._protocol.limits import (
    MAX_BODY_BYTES,
    MAX_CALL_BYTES,
    MAX_CONTENT_BYTES,
    MAX_KEY,
    MAX_RECIPIENTS,
    MAX_SHOWN_BYTES,
    MAX_TTL_SECONDS,
)
from ._protocol.masking.patterns import MASKED, Arguments, Masking
from ._protocol.masking.places import (
    MaskDisturbed,
    hidden_texts,
    hides_only_credentials,
    masked_places,
    pointer,
    unmasked,
)
from ._protocol.masking.scanning import Scanner
from ._protocol.masking.state import masked_whole, outgoing_state, summarised
from ._protocol.reasons import Reason
from ._protocol.recalling import recalling
from ._protocol.spec import check_question
from ._wire import (
    AgentReply,
    Batch,
    Claim,
    Envelope,
    LocalAnswer,
    LocalRuling,
    Memo,
    NextQuestion,
    Pickup,
    Plain,
    Question,
    Reading,
    ReadReceipt,
    Reasoned,
    Receipt,
    Registration,
    Runtime,
    Status,
    content_digest,
)
