// Retry and edit start a new branch, on which the model knows nothing of the tools that ran on the old one.
// It may run them again, so the user is asked first.

import { toolsLeftByRetry, toolsRunAfter } from "../conversation/answers.js";
import { formatList, t } from "../strings.js";

/**
 * @param {Context["dialog"]} dialog
 * @param {Conversation} conversation
 */
export function retry(dialog, conversation) {
  const tools = toolsLeftByRetry(conversation.state().messages);
  return confirmLeaving(dialog, "retryAnyway", tools, () => conversation.act("retry/"));
}

/**
 * @param {Context["dialog"]} dialog
 * @param {Conversation} conversation
 * @param {number} position The edited prompt's.
 * @param {() => Promise<unknown>} send
 */
export function confirmEdit(dialog, conversation, position, send) {
  return confirmLeaving(dialog, "sendAnyway", toolsRunAfter(conversation.state().messages, position), send);
}

/**
 * @param {Context["dialog"]} dialog
 * @param {string} key
 * @param {string[]} tools
 * @param {() => Promise<unknown>} action
 */
function confirmLeaving(dialog, key, tools, action) {
  if (tools.length === 0) return action();
  return dialog.confirm(key, t("toolsLeftBehind", { tools: formatList(tools) }), action);
}
