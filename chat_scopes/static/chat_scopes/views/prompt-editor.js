// The field that takes a prompt's place while it is edited.

import { newClientId } from "../conversation/conversation.js";
import { h } from "../dom.js";
import { button, onEscape, setText, textField } from "./controls.js";

/**
 * @param {Conversation} conversation
 * @param {number} messageId
 * @param {() => void} close Called when the edit is cancelled, or the server has accepted it.
 */
export function createPromptEditor(conversation, messageId, close) {
  // One id for all attempts, so that sending again after a lost response does not make two edits.
  const clientId = newClientId();
  const field = textField("editMessage", save);
  const buttons = h("div", "buttons", button("cancel", close), button("send", save, "primary"));
  const element = h("div", "editor", field, buttons);

  async function save() {
    const content = field.value;
    if (!content.trim()) return;
    const wasAccepted = await conversation.act(`messages/${messageId}/edit/`, { content, clientId });
    if (wasAccepted) close();
  }

  /**
   * Fill and focus the field. It must be on the page by now, so that it can be sized.
   * @param {string} text
   */
  function start(text) {
    setText(field, text);
    field.focus();
  }

  onEscape(element, close);
  return { element, start };
}
