// A card: what the host's template made of a tool call. It has a shadow root of its own, so that the host's stylesheet
// and the chat's cannot disturb each other.

import { h, morph } from "../dom.js";
import { pressDataButton } from "./data-actions.js";

/** How the package's own cards begin, as in `data_cards.py`. */
const DATA_CARD = '<div class="data-card">';

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {() => void} [onShown] Called once the card can be seen, which is when its stylesheets have loaded.
 */
export function createCard(context, conversation, onShown) {
  const element = h("div", { class: "tool-card", part: "card", hidden: true });
  const content = h("div", { class: "scoped-chat-card", onclick });
  /** @type {ToolPart} */
  let shown;

  /** @param {MouseEvent} event */
  function onclick(event) {
    const target = /** @type {Element} */ (event.target);
    if (isDataCard() && target instanceof HTMLButtonElement) pressDataButton(target, context, conversation, shown);
    const control = target.closest("[data-prompt], [data-event]");
    if (!(control instanceof HTMLElement)) return;
    event.preventDefault();
    if (event.detail > 1) return; // The second click of a double click.
    const { prompt, event: name, ...data } = control.dataset;
    if (name) context.emit("card-action", { action: name, data, toolCallId: shown.toolCallId, name: shown.name });
    if (prompt?.trim()) conversation.send(prompt);
  }

  /** @param {ToolPart} part */
  function update(part) {
    const hasChanged = part.html !== shown?.html;
    shown = part;
    if (!hasChanged) return;
    if (!element.shadowRoot) attach();
    // This HTML is the site's own, with the call's values escaped by its template.
    const template = h("template");
    template.innerHTML = part.html ?? "";
    morph(content, [...template.content.childNodes]);
  }

  function isDataCard() {
    return shown.html?.startsWith(DATA_CARD);
  }

  function attach() {
    const addresses = isDataCard()
      ? [new URL("data-card.css", import.meta.url)]
      : [new URL("card.css", import.meta.url), context.cardStylesheet].filter(Boolean);
    const links = addresses.map((href) => h("link", { rel: "stylesheet", href }));
    element.attachShadow({ mode: "open" }).append(...links, content);
    Promise.all(links.map(settled)).then(() => {
      element.hidden = false;
      onShown?.();
    });
  }

  return { element, update };
}

/** @param {HTMLLinkElement} link */
function settled(link) {
  return new Promise((resolve) => Object.assign(link, { onload: resolve, onerror: resolve }));
}
