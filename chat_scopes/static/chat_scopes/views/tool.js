import { arrange, h, morph } from "../dom.js";
import { linkTarget } from "../routes.js";
import { t } from "../strings.js";
import { button, icon } from "./controls.js";

/** @type {Record<string, string>} */
const ICONS = { running: "spinner", done: "check", approved: "check", awaiting_approval: "clock", denied: "close" };

/** @param {unknown} value */
const format = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** Invisible and direction-changing characters could make arguments read as something else. @param {string} text */
const reveal = (text) => text.replace(/\p{Cf}/gu, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);

/** @param {string} key @param {unknown} value */
const block = (key, value) =>
  (value ?? null) === null ? [] : [h("small", "", t(key)), h("pre", { tabindex: 0, dir: "ltr" }, format(value))];

/** A compact row that opens to a call's input and output. */
export function createRow() {
  const summary = h("summary");
  const details = h("div", "details");
  const element = h("details", "row", summary, details);
  /** @type {() => Child[]} */
  let contents;
  element.ontoggle = () => morph(details, element.open ? contents() : []);

  /** @param {Work} work @param {string} [aside] @param {Child} [extra] */
  return (work, aside, extra) => {
    const decided = work.state === "awaiting_approval" && typeof work.approved === "boolean";
    const state = decided ? (work.approved ? "approved" : "denied") : work.state;
    const facts = [t(`state.${work.failure ?? state}`), work.attempts > 1 && t("attempts", { count: work.attempts }), aside];
    element.dataset.state = state;
    morph(summary, [icon(ICONS[state] ?? "alert"), h("bdi", "", work.name), h("small", "", facts.filter(Boolean).join(" · ")), icon("next")]);
    contents = () => [extra, ...block("input", work.input), ...block("output", work.output), work.truncated && h("small", "", t("truncated"))];
    if (element.open) morph(details, contents());
    return element;
  };
}

/** A tool call in an answer: a row, or a card while it waits for a decision. @param {Context} context @param {Conversation} conversation */
export function createTool({ base }, conversation) {
  const element = h("div", "tool");
  const row = createRow();
  const card = h("div", { class: "approval", role: "group", "aria-label": t("approvalNeeded") });
  /** @type {ToolPart} */
  let shown;

  return {
    /** @param {ToolPart} part */
    update(part) {
      if (part === shown) return element;
      shown = part;
      if (part.state === "awaiting_approval" && typeof part.approved !== "boolean") {
        const decide = (/** @type {boolean} */ approved) => () => conversation.act(`approvals/${part.toolCallId}/`, { approved });
        morph(card, [
          h("p", "", icon("alert"), t("approvalNeeded"), h("code", "", part.name)),
          h("pre", { tabindex: 0, dir: "ltr" }, reveal(format(part.input))),
          h("div", "buttons", button("deny", decide(false)), button("approve", decide(true), "primary")),
        ]);
        arrange(element, [card]);
      } else {
        const href = linkTarget(base, part.output?.link);
        arrange(element, [row(part), href?.startsWith(`${base}tasks/`) && h("a", { class: "button", href }, icon("clock"), t("openTask"))]);
      }
      return element;
    },
  };
}
