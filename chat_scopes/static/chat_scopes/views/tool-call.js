// A tool call in an answer: a row, or a card while it waits for the user's decision.

import { arrange, h } from "../dom.js";
import { linkTarget } from "../routes.js";
import { t } from "../strings.js";
import { createApproval } from "./approval.js";
import { createCallRow } from "./call-row.js";
import { icon } from "./icons.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 */
export function createToolCall(context, conversation) {
  const element = h("div", "tool");
  const row = createCallRow();
  /** @type {ReturnType<typeof createApproval> | undefined} */
  let approval;
  /** @type {ToolPart} */
  let shown;

  /** @param {ToolPart} part */
  function update(part) {
    if (part === shown) return;
    shown = part;
    const needsDecision = part.state === "awaiting_approval" && typeof part.approved !== "boolean";
    if (needsDecision) {
      if (approval?.toolCallId !== part.toolCallId) approval = createApproval(context, conversation, part);
      arrange(element, [approval.element]);
    } else {
      row.update(part);
      arrange(element, [row.element, callNote(part), taskLink(context.base, part)]);
    }
  }

  return { element, update };
}

/**
 * What the model was told in place of the whole result.
 * @param {ToolPart} part
 */
function callNote({ shortened, denialReason }) {
  if (denialReason) return h("p", "note", t("deniedBecause", { reason: denialReason }));
  return shortened && h("p", "note", t("shortened"));
}

/**
 * The "Open task" button, if the call's output links to a scheduled task.
 * @param {string} base
 * @param {ToolPart} part
 */
function taskLink(base, { output }) {
  const href = linkTarget(base, output?.link);
  if (!href?.startsWith(`${base}tasks/`)) return null;
  return h("a", { class: "button", href }, icon("clock"), t("openTask"));
}
