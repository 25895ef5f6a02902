// Draws a card in a shadow root of its own, so that the host's stylesheet and the chat's cannot disturb each other.

import { h, morph } from "../dom.js";

/**
 * @param {HTMLElement} element It is hidden until the stylesheets have loaded.
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {() => void} [onShown]
 * @returns {(part: ToolPart) => void} Draws a call, or a new state of it.
 */
export function attachCard(element, { cardStylesheet, emit }, conversation, onShown) {
  const content = h("div", { class: "scoped-chat-card", onclick });
  const addresses = [new URL("card.css", import.meta.url), cardStylesheet].filter(Boolean);
  const links = addresses.map((href) => h("link", { rel: "stylesheet", href }));
  /** @type {ToolPart} */
  let shown;

  /** @param {MouseEvent} event */
  function onclick(event) {
    const control = /** @type {Element} */ (event.target).closest("[data-prompt], [data-event]");
    if (!(control instanceof HTMLElement)) return;
    event.preventDefault();
    if (event.detail > 1) return; // The second click of a double click.
    const { prompt, event: name, ...data } = control.dataset;
    if (name) emit("card-action", { action: name, data, toolCallId: shown.toolCallId, name: shown.name });
    if (prompt?.trim()) conversation.send(prompt);
  }

  /** @param {ToolPart} part */
  function draw(part) {
    const hasChanged = part.html !== shown?.html;
    shown = part;
    if (!hasChanged) return;
    // This HTML is the host's own, with the call's values escaped by its template.
    const template = h("template");
    template.innerHTML = part.html ?? "";
    morph(content, [...template.content.childNodes]);
  }

  element.attachShadow({ mode: "open" }).append(...links, content);
  Promise.all(links.map(settled)).then(() => {
    element.hidden = false;
    onShown?.();
  });
  return draw;
}

/** @param {HTMLLinkElement} link */
function settled(link) {
  return new Promise((resolve) => Object.assign(link, { onload: resolve, onerror: resolve }));
}
