"""What a client knows from one socket's frames. Applying a frame checks every rule of the protocol on it."""

import copy

PAGE = 40
MESSAGE_KEYS = {"id", "role", "status", "parts", "createdAt", "workflowId", "clientId", "position"}
INFO_KEYS = {"id", "conversationId", "title", "owner", "lastUpdated"}
PART_KEYS = {
    "text": {"text"},
    "tool": {"toolCallId", "jobId", "name", "state", "input", "output"},
    "source": {"url", "title", "provenance"},
    "file": {"id", "name", "mediaType", "size", "url"},
}
ENDED = {"complete", "stopped", "failed", "interrupted", "awaiting_approval", "awaiting_answer"}
REFUSALS = {
    "invalid_message",
    "scope_required",
    "access_denied",
    "forbidden",
    "too_large",
    "rate_limited",
    "quota_exceeded",
    "unavailable",
}


def parts_of(message, type):
    return [part for part in message["parts"] if part["type"] == type]


def text_of(message):
    return "".join(part["text"] for part in parts_of(message, "text"))


def outline(messages):
    return [(message["role"], message["status"], text_of(message)) for message in messages]


def essence(messages):
    """Messages without the keys that differ between a live view and the store."""
    live = {"blocks", "upto"}
    return [
        message | {"parts": [{key: part[key] for key in part.keys() - live} for part in message["parts"]]}
        for message in messages
    ]


def is_ending(frame):
    return frame["type"] in ("workflow_complete", "error") and frame["workflowId"] is not None


def utf16(text):
    return text.encode("utf-16-le", "surrogatepass")


class Transcript:
    lossy_endings = ("interrupted",)  # A crash may lose the text since the last checkpoint.

    def __init__(self):
        self.conversation = self.turn = None
        self.held, self.endings = {}, {}
        self.replaying = self.replayed = False
        self.loads_asked = 0
        self.first_position = 0  # Where the last replay began. The client holds every message from there on.
        self.cleared = set()  # Answers whose turn ended with no final form. A replay without them must come next.

    @property
    def messages(self):
        shown = [message for message in self.held.values() if message["position"] is not None]
        return sorted(shown, key=lambda message: message["position"])

    def apply(self, frame):
        assert {"type", "timestamp", "workflowId"} <= frame.keys(), "a common key is missing"
        assert isinstance(frame["timestamp"], int) and frame["timestamp"] > 10**12, "the time is not in milliseconds"
        assert "PRIVATE-" not in str(frame), "server-side text reached a client"
        if self.replaying:
            assert frame["type"] in ("history_message", "history_complete", "pong"), "a replay was interrupted"
        elif self.cleared:
            assert frame["type"] in ("conversation_loaded", "pong"), "the turn ended with an answer still streaming"
        getattr(self, f"on_{frame['type']}")(copy.deepcopy(frame))

    def attach(self, frame):
        if frame["conversationId"] != self.conversation:
            self.conversation, self.turn, self.held = frame["conversationId"], None, {}

    def check_attached(self, frame):
        assert frame["conversationId"] == self.conversation, "a frame of a conversation that is not followed"

    def keep(self, message):
        assert message.keys() >= MESSAGE_KEYS, "a message key is missing"
        for part in message["parts"]:
            assert part.keys() >= PART_KEYS[part["type"]], "a part key is missing"
        if message["role"] == "assistant" and message["status"] in ENDED:
            assert all("html" in part for part in parts_of(message, "text")), "an ended answer has no HTML"
            running = [part for part in parts_of(message, "tool") if part["state"] == "running"]
            assert all(part["approved"] for part in running), "a tool outlives its answer"
        if old := self.held.get(message["id"]):
            assert not (old["status"] in ENDED and message["status"] not in ENDED), "an ended message came back to life"
            is_withdrawn = (message["status"], message["position"]) == ("queued", None)
            if message["status"] not in self.lossy_endings and not is_withdrawn:
                assert text_of(message).startswith(text_of(old)), "text that was shown is gone"
        self.held[message["id"]] = message

    def on_connected(self, frame):
        self.attach(frame)
        assert frame["workflowId"] and {"status", "message", "scopeId"} <= frame.keys(), "a key is missing"
        assert frame["workflowId"] not in self.endings, "an ended turn opened again"
        assert self.turn is None or (self.replayed and self.turn == frame["workflowId"]), "a turn is still open"
        self.turn, self.replayed = frame["workflowId"], False

    def on_message(self, frame):
        self.attach(frame)
        if frame["data"]["status"] == "streaming":
            assert frame["data"]["workflowId"] == self.turn, "an answer came ahead of `connected`"
        self.keep(frame["data"])

    def on_message_complete(self, frame):
        self.check_attached(frame)
        assert frame["data"]["status"] in ENDED, "the final form has not ended"
        self.keep(frame["data"])

    def parts_for(self, frame):
        self.check_attached(frame)
        assert frame["messageId"] in self.held, "a change to an unknown message"
        parts = self.held[frame["messageId"]]["parts"]
        assert 0 <= frame["part"] <= len(parts), "a gap in the parts"
        if frame["part"] == len(parts):
            parts.append({"type": "text", "text": ""})
        return parts

    def on_stream(self, frame):
        part = self.parts_for(frame)[frame["part"]]
        assert self.turn and frame["workflowId"] == self.turn, "text outside its turn"
        assert self.held[frame["messageId"]]["status"] == "streaming", "text after the answer ended"
        self.append(part, frame)
        if "joined" in frame:
            self.append(part.setdefault("joined", {"text": ""}), frame["joined"])

    def append(self, part, change):
        part["text"] += change["content"]
        if patch := change.get("render"):
            old, start = part.get("blocks", []), patch["start"]
            head = utf16(old[start] if start < len(old) else "")
            assert start <= len(old) and 2 * patch["keep"] <= len(head), "a patch of HTML that was never sent"
            assert 2 * patch["upto"] <= len(utf16(part["text"])), "HTML ahead of its text"
            kept = head[: 2 * patch["keep"]].decode("utf-16-le")
            part.update(blocks=[*old[:start], kept + patch["blocks"][0], *patch["blocks"][1:]], upto=patch["upto"])

    def on_progress(self, frame):
        assert frame["data"].keys() >= PART_KEYS[frame["data"]["type"]], "a part key is missing"
        self.parts_for(frame)[frame["part"]] = frame["data"]

    def on_activity(self, frame):
        self.check_attached(frame)
        assert self.held[frame["messageId"]]["status"] == "streaming", "activity after the answer ended"
        self.held[frame["messageId"]]["activity"] = frame["activity"]

    def end_turn(self, frame, statuses):
        self.check_attached(frame)
        assert frame["status"] in statuses, "an unknown ending"
        assert frame["workflowId"] == self.turn, "the end of a turn that is not open"
        self.cleared = {message["id"] for message in self.held.values() if message["status"] == "streaming"}
        assert not self.cleared or frame["status"] == "stopped", "the turn ended with an answer still streaming"
        self.endings[self.turn], self.turn = frame["status"], None

    def on_workflow_complete(self, frame):
        self.end_turn(frame, ("completed", "stopped", "awaiting_approval", "awaiting_answer"))

    def on_error(self, frame):
        assert frame["message"].strip(), "an error with no sentence"
        if frame["workflowId"]:
            self.end_turn(frame, ("turn_failed", "turn_timeout", "turn_interrupted", "quota_exceeded", "access_denied"))
        else:
            assert frame["status"] in REFUSALS, "an unknown refusal"

    def on_conversation_loaded(self, frame):
        assert frame["data"].keys() == INFO_KEYS, "not the five keys"
        self.attach(frame)
        self.held, self.replaying, self.replayed = {}, True, True
        if self.loads_asked:  # Only a load detaches; after any other replay the open turn must still end.
            self.loads_asked, self.turn = self.loads_asked - 1, None

    def on_history_message(self, frame):
        self.check_attached(frame)
        assert self.replaying and len(self.held) < PAGE, "history outside a replay, or more than a page"
        assert all(held["position"] < frame["data"]["position"] for held in self.held.values()), "history out of order"
        self.keep(frame["data"])

    def on_history_complete(self, frame):
        self.check_attached(frame)
        assert self.replaying and "before" in frame, "the end of no replay"
        assert not self.cleared & self.held.keys(), "the turn ended with an answer still streaming"
        self.replaying, self.cleared = False, set()
        self.first_position = self.messages[0]["position"] if frame["before"] else 0

    def on_info(self, frame):
        self.check_attached(frame)
        assert frame["data"].keys() == INFO_KEYS, "not the five keys"

    def on_chat_closed(self, frame):
        self.check_attached(frame)
        self.conversation, self.turn, self.held = None, None, {}

    def on_pong(self, frame):
        assert {"status", "message"} <= frame.keys(), "a key is missing"

    on_unlocked = on_pong
