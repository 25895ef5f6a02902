// Editing a prompt: in a field that takes its place or, if it is queued, in the composer. Until an edit has arrived
// anywhere else, its text and files are kept in the conversation's state.

import { toolsRunAfter } from "../conversation/answers.js";
import { newClientId } from "../conversation/conversation.js";
import { h } from "../dom.js";
import { allMemories, save } from "../memory.js";
import { confirmLeaving } from "../views/branching.js";
import { button, onEscape, setText, textField } from "../views/controls.js";
import { createAttach, filesOf } from "../views/files.js";
import { textOf } from "../views/message.js";

/**
 * @param {Message} prompt
 * @returns {Edit}
 */
export function editOf(prompt) {
  const { id: messageId, position, context: page } = prompt;
  return { messageId, position, content: textOf(prompt), files: filesOf(prompt), page, clientId: newClientId() };
}

/**
 * Move a queued prompt to the composer, once the server has withdrawn it. Until then a turn may still answer it.
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {Message} prompt
 * @param {AddToDraft} addToDraft
 */
export async function takeBack({ signal }, conversation, prompt, addToDraft) {
  const edit = { ...editOf(prompt), isWithdrawal: true };
  conversation.dispatch({ type: "edit", edit });
  const wasWithdrawn = await conversation.withdraw(prompt.id);
  const { messages, notice } = conversation.state();
  const isGone = wasWithdrawn || !messages.some(({ id }) => id === prompt.id);
  // If the user has left, or only the response may be lost, the next replay settles the edit.
  if (signal.aborted || (!isGone && notice?.isOutage)) return;
  conversation.dispatch({ type: "closeEdit", messageId: prompt.id });
  conversation.discard(edit.clientId); // A replay may have settled it already.
  if (isGone) addToDraft(edit);
}

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {Edit} edit
 * @param {(messageId: number) => void} onClose Called when the edit is cancelled, or the server has accepted it.
 */
export function createPromptEditor(context, conversation, edit, onClose) {
  const field = textField("editMessage", () => sendButton.click());
  const sendButton = button("send", confirmAndSend, "primary");
  const attach = createAttach(context, conversation, {
    key: edit.clientId,
    files: () => edit.files ?? [],
    setFiles: (files) => change({ files }),
    send,
  });
  const buttons = h("div", "buttons", attach.button, button("cancel", close), sendButton);
  const element = h("div", "editor", attach.tray, field, buttons);

  /** @param {Partial<Edit>} changes */
  function change(changes) {
    edit = { ...edit, ...changes };
    if (context.signal.aborted) remember(edit);
    else conversation.dispatch({ type: "edit", edit });
  }

  function close() {
    if (context.signal.aborted) remember();
    else onClose(edit.messageId);
  }

  /**
   * Keep or drop the edit once the user has opened another chat. Its uploads and its sending go on meanwhile.
   * @param {Edit[]} kept
   */
  function remember(...kept) {
    const { memory } = conversation;
    if (!allMemories().includes(memory)) return; // The user has signed out, or lost the conversation.
    save(memory, { edits: [...memory.edits.filter(({ clientId }) => clientId !== edit.clientId), ...kept] });
  }

  /** The user is asked before the wait for uploads, since they may have left by its end. */
  function confirmAndSend() {
    if (!field.value.trim() && !attach.hasFiles()) return null;
    const tools = toolsRunAfter(conversation.state().messages, edit.position);
    return confirmLeaving(context.dialog, "sendAnyway", tools, async () => attach.sendAfterUploads());
  }

  async function send() {
    const content = field.value;
    const wasAccepted = await conversation.act(`messages/${edit.messageId}/edit/`, {
      content,
      files: edit.files?.map(({ id }) => id),
      clientId: edit.clientId,
      model: conversation.state().model,
    });
    if (wasAccepted) close();
  }

  /** Size and focus the field. It must be on the page by now. */
  function focus() {
    setText(field, field.value);
    field.focus();
  }

  field.value = edit.content;
  field.oninput = () => change({ content: field.value });
  onEscape(element, close);
  return { element, focus };
}
