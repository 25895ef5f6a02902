import { arrange, h, morph, rootOf } from "../dom.js";
import { isIdle, isRunning } from "../conversation/reducer.js";
import { explain, t } from "../strings.js";
import { button, deliberate, icon, iconButton, setText, textField } from "./controls.js";
import { createMessage } from "./message.js";
import { createScroller } from "./scroller.js";

/**
 * The transcript and the composer.
 * @param {Context} context @param {Conversation} conversation @param {Scope} scope @param {Memory} memory
 */
export function createChat(context, conversation, scope, memory) {
  /**
   * By position, so that another version of a message takes over its view.
   * @type {Map<number, ReturnType<typeof createMessage>>}
   */
  let views = new Map();
  let scheduled = false;
  let loading = false;

  const list = h("div");
  const outbox = h("div");
  const earlier = button("loadEarlier", loadEarlier);
  const waiting = h("p", "screen late", t("loading"));
  const welcome = h(
    "div",
    "screen welcome",
    h("h3", { dir: "auto" }, scope.title),
    scope.subtitle && h("small", { dir: "auto" }, scope.subtitle),
    scope.description && h("p", { dir: "auto" }, scope.description),
  );
  const column = h("div", "column");
  const scroller = createScroller(context.signal, column, list, memory);

  const field = textField("message", send);
  const buttons = h("div", "buttons");
  const notices = h("div", "notices");
  const element = h(
    "div",
    "talk",
    scroller.element,
    h("div", "dock", scroller.jump, notices, h("div", "composer", field, buttons)),
  );

  function send() {
    if (!field.value.trim() || !conversation.send(field.value)) return;
    setText(field, "");
    field.focus();
    scroller.pin();
  }

  async function loadEarlier() {
    if (loading) return;
    loading = true;
    const { before } = conversation.state();
    await conversation.loadEarlier();
    if (before === conversation.state().before) scroller.stopSeeking();
    loading = false;
    schedule();
  }

  /** @param {Outgoing} entry */
  function outgoing({ clientId, content, fate, problem }) {
    const discard = () => conversation.discard(clientId);
    function restore() {
      setText(field, field.value ? `${field.value}\n\n${content}` : content);
      field.focus();
      discard();
    }
    const doubtful = conversation.state().offline && (fate === "waiting" || fate === "unknown");
    return h(
      "div",
      { class: "message user outgoing", name: clientId, "data-status": fate },
      h("div", { class: "bubble", dir: "auto" }, content),
      doubtful && h("p", "note", t(`outbox.${fate}`)),
      fate === "unsent" && h("p", "note error", problem ? explain(problem) : t("outbox.unsent")),
      fate === "unsent" &&
        h(
          "div",
          "buttons",
          button("discard", discard),
          button("restore", restore),
          button("sendAgain", () => conversation.resend(clientId)),
        ),
    );
  }

  /** @param {State} state */
  function drawTranscript(state) {
    const { messages } = state;
    const idle = isIdle(state);
    views = new Map(
      messages.map(({ position }) => [position, views.get(position) ?? createMessage(context, conversation)]),
    );
    arrange(
      list,
      messages.map((message) => views.get(message.position)?.update(message, idle, message === messages.at(-1))),
    );
    morph(outbox, state.outbox.map(outgoing));
    const empty = !messages.length && !state.outbox.length;
    arrange(column, [!!state.before && earlier, empty && (state.loaded ? welcome : waiting), list, outbox]);
  }

  function draw() {
    scheduled = false;
    if (context.signal.aborted) return;
    const state = conversation.state();
    const { notice, messages } = state;
    const focused = rootOf(element).activeElement;
    const byKeyboard = element.contains(focused) && focused?.matches(":focus-visible");

    // A failed answer states its own failure.
    const stated =
      notice?.workflowId && messages.some(({ error, workflowId }) => error && workflowId === notice.workflowId);
    morph(notices, [
      state.offline && h("p", "notice", icon("spinner"), t("reconnecting")),
      notice &&
        !stated &&
        h(
          "p",
          "notice error",
          icon("alert"),
          h("span", "", explain(notice)),
          iconButton("dismiss", "close", conversation.dismiss),
        ),
    ]);
    const written = !!field.value.trim();
    const running = isRunning(state);
    morph(buttons, [
      running && iconButton("stop", "stop", deliberate(conversation.stop)),
      (written || !running) && iconButton("send", "up", written && send),
    ]);
    scroller.hold(() => drawTranscript(state));
    if (state.loaded && scroller.seek(state.before ? messages[0].position : 0)) loadEarlier();
    if (byKeyboard && !focused?.isConnected) field.focus();
  }

  function schedule() {
    if (!scheduled) requestAnimationFrame(draw);
    scheduled = true;
  }

  field.placeholder = t("placeholder");
  field.value = memory.draft;
  field.oninput = () => {
    memory.draft = field.value;
    schedule();
  };
  conversation.listeners.add(schedule);
  schedule();
  // On a phone the focus would bring up the keyboard over the conversation.
  const focus = () => matchMedia("(pointer: coarse)").matches || requestAnimationFrame(() => field.focus());
  return { element, focus };
}
