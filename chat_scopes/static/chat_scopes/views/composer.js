// The field in which a new prompt is written, with its Send and Stop buttons.

import { waitingCalls } from "../conversation/answers.js";
import { isRunning } from "../conversation/state.js";
import { h, morph } from "../dom.js";
import { save } from "../memory.js";
import { t } from "../strings.js";
import { iconButton, ignoreDoubleClick, setText, textField } from "./controls.js";
import { onDemand } from "./deferred.js";
import { createAttach } from "./files.js";

export const pageContexts = onDemand(() => import("../lazy/page-context.js"));

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {Memory} memory Holds the draft.
 * @param {{onInput: () => void, onSent: () => void}} handlers
 */
export function createComposer(context, conversation, memory, { onInput, onSent }) {
  const field = textField("message", send);
  const buttons = h("div", "buttons");
  const attach = createAttach(context, conversation, {
    key: "",
    files: () => memory.files,
    setFiles: (files) => save(memory, { files }),
    send: sendNow,
    onChange: onInput,
  });
  const contextPlace = h("div", "context-place");
  const element = h(
    "div",
    { class: "composer", part: "composer" },
    contextPlace,
    attach.tray,
    attach.button,
    field,
    buttons,
  );
  /**
   * The context that the draft would be sent with, as it was last read.
   * @type {object | null}
   */
  let shownPage = null;

  function hasContent() {
    return field.value.trim() !== "" || attach.hasFiles();
  }

  /** The user's question that the text answers. An answer cannot have files, so with those it is a prompt. */
  function waitingQuestion() {
    if (attach.hasFiles() || memory.isNote) return undefined;
    return waitingCalls(conversation.state().messages).find((call) => call.isQuestion && !call.withheld);
  }

  function send() {
    if (!hasContent()) return;
    const question = waitingQuestion();
    if (question) {
      answer(question, field.value);
    } else {
      memory.page ??= conversation.currentPage();
      attach.sendAfterUploads();
    }
  }

  /**
   * The text stays in the field until the server has it. What was typed meanwhile stays after that too.
   * @param {ToolPart} question
   * @param {string} text
   */
  async function answer({ toolCallId }, text) {
    const body = { answer: text, model: conversation.state().model };
    if (!(await conversation.act(`answers/${toolCallId}/`, body)) || context.signal.aborted) return;
    if (field.value.startsWith(text)) setText(field, field.value.slice(text.length));
    focus();
    onSent();
  }

  function sendNow() {
    // The user may have opened another chat while the files were uploaded.
    const open = context.signal.aborted ? context.reopen(memory) : conversation;
    const { files, page, isNote } = memory;
    if (!open?.send(field.value, { files, page, toAgent: !isNote, model: conversation.state().model })) return;
    memory.files = [];
    memory.page = null;
    attach.draw();
    setText(field, "");
    showContext();
    focus();
    onSent();
  }

  /**
   * A starter goes with the attached files. If there is text about those too, it joins that, and the user sends both.
   * @param {string} content
   */
  function sendStarter(content) {
    if (!attach.hasFiles()) {
      conversation.send(content);
      return;
    }
    addToDraft({ content });
    if (field.value === content) send();
  }

  /**
   * Add text and files after whatever is already there.
   * @type {AddToDraft}
   */
  function addToDraft({ content, files = [], toAgent = true, page }) {
    // A note must not reach the agent by way of the composer, nor a prompt turn into a note.
    memory.isNote = !toAgent || (memory.isNote && hasContent());
    memory.files = [...memory.files, ...files];
    memory.page = page ?? memory.page;
    attach.draw();
    setText(field, [field.value, content].filter(Boolean).join("\n\n"));
    showContext();
    focus();
  }

  /** @param {string} text */
  function setDraft(text) {
    setText(field, text);
    dropContext(null);
  }

  /** A fault in the page's context is reported when a prompt is sent. Now it may be only too early to ask. */
  function showContext() {
    shownPage = memory.page ?? conversation.currentPage(() => {});
    onInput();
  }

  /** @param {object | null} page What prompts go without from now on. */
  function dropContext(page) {
    save(memory, { page: null });
    conversation.dispatch({ type: "set", values: { droppedPage: page && JSON.stringify(page) } });
    showContext();
  }

  function focus() {
    field.focus();
  }

  /**
   * While a turn runs, Stop takes the place of Send. Both show if there is also something to send.
   * @param {State} state
   */
  function draw(state) {
    const usual = memory.isNote || state.team?.agentPaused ? "placeholderToPeople" : "placeholder";
    field.placeholder = t(waitingQuestion() ? "ownAnswer" : usual);
    const remove = () => dropContext(shownPage);
    morph(contextPlace, [shownPage && pageContexts(conversation, onInput)?.contextLine(context, shownPage, remove)]);
    const showsStop = isRunning(state);
    const showsSend = hasContent() || !showsStop;
    morph(buttons, [showsStop && stopButton(state), showsSend && iconButton("send", "up", hasContent() ? send : null)]);
  }

  /**
   * Once pressed, it shows a spinner until the turn has ended.
   * @param {State} state
   */
  function stopButton({ stop }) {
    const control = iconButton("stop", "stop", ignoreDoubleClick(conversation.stop));
    if (stop) {
      // With another name, `morph` does not reuse this button for the next turn.
      control.name = "stopping";
      control.title = t("stopping");
      control.setAttribute("aria-busy", "true");
    }
    return control;
  }

  field.part = "input";
  field.value = memory.draft;
  field.oninput = () => {
    save(memory, { draft: field.value });
    if (conversation.state().notice?.status === "too_large") conversation.dismissNotice();
    onInput();
  };
  field.onfocus = showContext;
  return { element, draw, focus, addToDraft, setDraft, sendStarter, showContext };
}
