// The field in which a new prompt is written, with its Send and Stop buttons.

import { isRunning } from "../conversation/state.js";
import { h, morph } from "../dom.js";
import { save } from "../memory.js";
import { t } from "../strings.js";
import { iconButton, ignoreDoubleClick, setText, textField } from "./controls.js";

/**
 * @param {Conversation} conversation
 * @param {Memory} memory Holds the draft.
 * @param {{onInput: () => void, onSent: () => void}} handlers
 */
export function createComposer(conversation, memory, { onInput, onSent }) {
  const field = textField("message", send);
  const buttons = h("div", "buttons");
  const element = h("div", { class: "composer", part: "composer" }, field, buttons);

  function hasText() {
    return field.value.trim() !== "";
  }

  function send() {
    if (!hasText()) return;
    const wasAccepted = conversation.send(field.value);
    if (!wasAccepted) return;
    setText(field, "");
    focus();
    onSent();
  }

  /**
   * Add text after whatever is already written.
   * @param {string} text
   */
  function addToDraft(text) {
    setText(field, field.value ? `${field.value}\n\n${text}` : text);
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
   * While a turn runs, Stop takes the place of Send. Both show if there is also text to send.
   * @param {State} state
   */
  function draw(state) {
    const showsStop = isRunning(state);
    const showsSend = hasText() || !showsStop;
    morph(buttons, [showsStop && stopButton(state), showsSend && iconButton("send", "up", hasText() ? send : null)]);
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
  field.placeholder = t("placeholder");
  field.value = memory.draft;
  field.oninput = () => {
    save(memory, { draft: field.value });
    if (conversation.state().notice?.status === "too_large") conversation.dismissNotice();
    onInput();
  };
  return { element, draw, focus, addToDraft, setDraft };
}
