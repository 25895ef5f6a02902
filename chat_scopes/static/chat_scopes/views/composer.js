// The field in which a new prompt is written, with its Send and Stop buttons.

import { waitingCalls } from "../conversation/answers.js";
import { isRunning } from "../conversation/state.js";
import { h, morph } from "../dom.js";
import { save } from "../memory.js";
import { t } from "../strings.js";
import { iconButton, ignoreDoubleClick, setText, textField } from "./controls.js";
import { createAttach } from "./files.js";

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
    isOpen: () => true,
    onChange: onInput,
  });
  const element = h("div", { class: "composer", part: "composer" }, attach.tray, attach.button, field, buttons);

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
    if (question) answer(question, field.value);
    else attach.afterUploads(sendNow);
  }

  /**
   * The text stays in the field until the server has it. What was typed meanwhile stays after that too.
   * @param {ToolPart} question
   * @param {string} text
   */
  async function answer({ toolCallId }, text) {
    if (!(await conversation.act(`answers/${toolCallId}/`, { answer: text })) || context.signal.aborted) return;
    if (field.value.startsWith(text)) setText(field, field.value.slice(text.length));
    focus();
    onSent();
  }

  function sendNow() {
    const wasAccepted = conversation.send(field.value, { files: memory.files, toAgent: !memory.isNote });
    if (!wasAccepted) return;
    memory.files = [];
    attach.draw();
    setText(field, "");
    focus();
    onSent();
  }

  /**
   * Add text and files after whatever is already there.
   * @type {AddToDraft}
   */
  function addToDraft(text, files = [], toAgent = true) {
    // A note must not reach the agent by way of the composer, nor a prompt turn into a note.
    memory.isNote = !toAgent || (memory.isNote && hasContent());
    memory.files = [...memory.files, ...files];
    attach.draw();
    setText(field, [field.value, text].filter(Boolean).join("\n\n"));
    focus();
  }

  /** @param {string} text */
  function setDraft(text) {
    setText(field, text);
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
  return { element, draw, focus, addToDraft, setDraft };
}
