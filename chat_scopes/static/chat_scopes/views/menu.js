// The conversation's menu in the header. It closes on a click, on Escape and when the focus leaves it.

import { arrange, h } from "../dom.js";
import { t } from "../strings.js";
import { onEscape } from "./controls.js";
import { loaded } from "./deferred.js";
import { icon } from "./icons.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {() => void} startNewChat
 */
export function createMenu(context, conversation, startNewChat) {
  const label = t("options");
  const summary = h("summary", { class: "quiet", title: label, "aria-label": label }, icon("more"));
  const list = h("div", { class: "items", tabindex: -1 });
  const element = h("details", "menu", summary, list);

  async function fill() {
    const module = await loaded(conversation, import("../lazy/menu-items.js"));
    if (!module) element.open = false;
    else if (!list.firstChild) arrange(list, module.menuItems(context, conversation, startNewChat));
  }

  function close() {
    summary.focus();
    element.open = false;
  }

  // The focus comes first, so the items are mostly there by the time that the menu opens.
  summary.onfocus = fill;
  summary.onclick = fill;
  // Before the item's own handler, so that a dialog which it opens gives the focus back to the menu's button.
  list.addEventListener("click", close, { capture: true });
  onEscape(element, () => element.open && close());
  element.addEventListener("focusout", (event) => {
    const focused = /** @type {Node | null} */ (event.relatedTarget);
    if (!element.contains(focused)) element.open = false;
  });
  return element;
}
