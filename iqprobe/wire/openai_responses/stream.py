"""Put a Responses stream together: from its final event, else from finished items, else from deltas."""

from typing import Any

from iqprobe.core.paths import FieldPath, as_dict, dig
from iqprobe.core.reply import Event, Reply
from iqprobe.wire.events import Frames
from iqprobe.wire.openai_responses.agreement import check_agreement
from iqprobe.wire.openai_responses.items import COMPLETED, DELTAS, FINAL_EVENTS, ITEM_ADDED, ITEM_DONE, Items
from iqprobe.wire.openai_responses.order import CREATED, Order
from iqprobe.wire.protocol import event_type, note_ending
from iqprobe.wire.stream_faults import has_all_its_events

_OUTPUT = ("name", "content", "summary")  # an item with none of these is only announced


def assemble_events(frames: Frames, reply: Reply, root: FieldPath) -> dict[str, Any]:
    response: dict[str, Any] = {}
    final: Event | None = None
    items = Items()
    order = Order(items, reply) if has_all_its_events(frames, CREATED) else None
    for event in frames.events:
        data = as_dict(event.data)
        kind = event_type(event)
        if order:
            order.check(kind, data, event)
        if kind in DELTAS or (kind in (ITEM_ADDED, ITEM_DONE) and as_dict(data.get("item"))):
            items.add(kind, data, event)
            if not reply.first_output and (data.get("delta") or any(dig(data, "item", key) for key in _OUTPUT)):
                reply.first_output = event
        elif isinstance(data.get("response"), dict) and not final:
            response, final = data["response"], event if kind in FINAL_EVENTS else None
            reply.origins[root] = [(response, event)]
    finished = bool(final) or (frames.done and bool(items) and all(item.done for item in items))
    note_ending(reply, frames, finished=finished, terminated=bool(final), terminator=f"`{COMPLETED}`")
    if order and final and event_type(final) == COMPLETED and response.get("status") != "incomplete":
        check_agreement(items, final, order.faults)
    if final and response.get("output"):
        return dict(response)
    output = [item.finish((*root, "output", position), reply) for position, item in enumerate(items)]
    return response | {"output": output}
