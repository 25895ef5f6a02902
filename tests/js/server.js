// A model of the server: a stored conversation that changes at random, and the frames that tell one socket of it.

export const CONVERSATION = "the conversation";
const PAGE = 5;

/** A seeded generator (xorshift) of integers below `limit`. */
export function randomness(seed) {
  let state = Math.imul(seed, 0x9e3779b1) | 1;
  return (limit) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % limit;
  };
}

const render = (text) => text.split("\n").map((line) => `<p>${line}</p>`);

/** The patch that turns the blocks of one text into those of a longer one. */
function patch(old, text) {
  const blocks = render(text);
  const start = Math.max(0, old.length - 1);
  const keep = (old[start] ?? "").replace(/<\/p>$/, "").length;
  return { start, keep, blocks: [blocks[start].slice(keep), ...blocks.slice(start + 1)], upto: text.length };
}

export class Server {
  branch = [];
  /** Frames that the socket has not read yet. */
  frames = [];
  /** The running turn's answer. */
  answer = null;
  #ids = 0;
  /** The answer after each of its frames, for a socket that adopts it a little late. */
  #steps = [];

  constructor(random) {
    this.random = random;
  }

  #send(type, fields) {
    const frame = { type, conversationId: CONVERSATION, workflowId: this.answer?.workflowId ?? null, ...fields };
    this.frames.push(structuredClone(frame));
    if (type === "stream" || type === "progress") this.#steps.push({ frame: this.frames.at(-1), parts: this.#parts() });
  }

  #parts = () => structuredClone(this.answer.parts);

  #append(role, status, parts) {
    const message = { id: ++this.#ids, role, status, parts, position: this.branch.length, clientId: null };
    this.branch.push(message);
    return message;
  }

  #begin() {
    const queued = this.branch.filter(({ status }) => status === "queued");
    this.answer = Object.assign(this.#append("assistant", "streaming", []), { workflowId: `turn ${this.#ids}` });
    this.#steps = [{ parts: [] }];
    this.#send("connected");
    for (const message of queued) this.#send("message", { data: Object.assign(message, { status: "complete" }) });
    this.#send("message", { data: this.answer });
  }

  prompt() {
    this.#send("message", { data: this.#append("user", "queued", [{ type: "text", text: `prompt ${this.#ids}` }]) });
    if (!this.answer) this.#begin();
  }

  write() {
    if (!this.answer) return;
    const { id: messageId, parts } = this.answer;
    if (parts.at(-1)?.type !== "text") parts.push({ type: "text", text: "" });
    const part = parts.at(-1);
    const content = ["word ", "😀", "\n"][this.random(3)];
    part.text += content;
    const change = this.random(2) ? patch(part.blocks ?? [], part.text) : undefined;
    if (change) Object.assign(part, { blocks: render(part.text), upto: part.text.length });
    this.#send("stream", { messageId, part: parts.length - 1, content, render: change });
  }

  call() {
    if (!this.answer) return;
    const data = { type: "tool", state: "awaiting_approval" };
    this.#send("progress", { messageId: this.answer.id, part: this.answer.parts.push(data) - 1, data });
  }

  /** A later turn settles a call in any earlier message, loaded or not. */
  decide() {
    const waits = (part) => part.state === "awaiting_approval";
    const message = this.branch.find((each) => each !== this.answer && each.parts.some(waits));
    if (!message) return;
    message.parts.find(waits).state = "done";
    this.#send("message", { data: message });
  }

  end() {
    if (!this.answer) return;
    const stored = (part) =>
      part.type === "text" ? { type: "text", text: part.text, html: render(part.text).join("") } : part;
    Object.assign(this.answer, { status: "complete", parts: this.answer.parts.map(stored) });
    this.#send("message_complete", { data: this.answer });
    this.#send(this.random(4) ? "workflow_complete" : "error");
    this.answer = null;
  }

  /** An edit, a retry or, from position 0, a clear. */
  fork() {
    if (this.answer) return;
    this.branch.length = this.random(4) ? Math.max(0, this.branch.length - this.random(8)) : 0;
    this.replay();
  }

  replay(lag = 0) {
    const { results, before } = this.page(this.branch.length);
    const missed = this.answer ? this.#steps.slice(-lag - 1) : [];
    const snapshot = (message) => (message.id === this.answer?.id ? { ...message, parts: missed[0].parts } : message);
    this.#send("conversation_loaded", { data: { title: null } });
    for (const message of results) this.#send("history_message", { data: snapshot(message) });
    this.#send("history_complete", { before });
    if (!this.answer) return;
    this.#send("connected");
    this.#send("message", { data: snapshot(this.answer) });
    this.frames.push(...missed.slice(1).map(({ frame }) => frame));
  }

  /** The socket drops with frames unread, and its successor reaches a process that may be behind. */
  reconnect() {
    this.frames = [];
    this.replay(this.random(4));
  }

  page(end) {
    const start = Math.max(0, Math.min(end, this.branch.length) - PAGE);
    return { results: structuredClone(this.branch.slice(start, end)), before: start ? `${start}` : null };
  }
}
