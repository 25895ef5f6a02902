// A tool call in an answer: a row, or a card while it waits for the user's decision.

import { arrange, h, morph } from "../dom.js";
import { linkTarget } from "../routes.js";
import { t } from "../strings.js";
import { createCallRow, formatValue } from "./call-row.js";
import { button, ignoreDoubleClick } from "./controls.js";
import { icon } from "./icons.js";

/** Characters that take no room or change the direction of text: Unicode's Format and Default Ignorable. */
const INVISIBLE_CHARACTER = /\p{Cf}|\p{DI}/gu;

/**
 * @param {Context} context
 * @param {Conversation} conversation
 */
export function createToolCall({ api, base }, conversation) {
  const element = h("div", "tool");
  const row = createCallRow();
  const approvalCard = h("div", { class: "approval", role: "group", "aria-label": t("approvalNeeded") });
  /** @type {ToolPart} */
  let shown;

  /** @param {ToolPart} part */
  function update(part) {
    if (part === shown) return;
    shown = part;
    const needsDecision = part.state === "awaiting_approval" && typeof part.approved !== "boolean";
    if (needsDecision) {
      drawApprovalCard(part);
      arrange(element, [approvalCard]);
    } else {
      row.update(part);
      arrange(element, [row.element, taskLink(base, part)]);
    }
  }

  /** @param {ToolPart} part */
  function drawApprovalCard({ toolCallId, name, input }) {
    // After one decision, the next card's buttons may move under the pointer.
    const deny = ignoreDoubleClick(() => decide(toolCallId, false));
    const approve = ignoreDoubleClick(() => decide(toolCallId, true));
    morph(approvalCard, [
      h("p", {}, icon("alert"), t("approvalNeeded"), h("code", {}, name)),
      h("pre", { tabindex: 0, dir: "ltr" }, escapeInvisible(formatValue(input))),
      h("div", "buttons", button("deny", deny), button("approve", approve, "primary")),
    ]);
  }

  /**
   * @param {string} toolCallId
   * @param {boolean} approved
   */
  async function decide(toolCallId, approved) {
    try {
      await api.request("POST", conversation.path(`approvals/${toolCallId}/`), { approved });
    } catch (error) {
      conversation.showError(error);
    }
  }

  return { element, update };
}

/**
 * Write invisible characters as escapes, because they could make the arguments read as something else.
 * @param {string} text
 */
function escapeInvisible(text) {
  return text.replace(INVISIBLE_CHARACTER, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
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
