// Retry and edit start a new branch, on which the model knows nothing of the tools that ran on the old one.
// It may run them again, so the user is asked first.

import { toolsLeftByRetry } from "../conversation/answers.js";
import { formatList, t } from "../strings.js";

/**
 * @param {Context["dialog"]} dialog
 * @param {Conversation} conversation
 */
export function retry(dialog, conversation) {
  const tools = toolsLeftByRetry(conversation.state().messages);
  return confirmLeaving(dialog, "retryAnyway", tools, () => goOn(dialog, conversation, "retry/"));
}

/**
 * Ask for a retry or a continuation. If the server says that this would run tools again, the user decides.
 * @param {Context["dialog"]} dialog
 * @param {Conversation} conversation
 * @param {string} subpath
 */
export async function goOn(dialog, conversation, subpath) {
  const body = { model: conversation.state().model };
  await conversation.act(subpath, body);
  const { notice } = conversation.state();
  if (notice?.status !== "would_repeat") return;
  conversation.dismissNotice();
  dialog.confirm("runAgain", notice.message, () => conversation.act(`${subpath}?repeat=true`, body));
}

/**
 * @param {Context["dialog"]} dialog
 * @param {string} key
 * @param {string[]} tools
 * @param {() => Promise<unknown>} action
 */
export function confirmLeaving(dialog, key, tools, action) {
  if (tools.length === 0) return action();
  return dialog.confirm(key, t("toolsLeftBehind", { tools: formatList(tools) }), action);
}
