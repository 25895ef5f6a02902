// Gives the host's cards the variables that their stylesheet sets on `:root`.
// In the chat they inherit those from the host's page, but the admin's page does not load that stylesheet.

"use strict";

addEventListener("load", () => {
  /** @param {any} holder A stylesheet, or a rule that may hold others. */
  function moveToHost(holder) {
    try {
      for (const rule of holder.cssRules ?? []) {
        if (rule.selectorText?.includes(":root")) rule.selectorText = rule.selectorText.replaceAll(":root", ":host");
        moveToHost(rule.styleSheet ?? rule);
      }
    } catch (error) {
      console.warn("A card's stylesheet is from another origin, so its :root rules do not apply.", error);
    }
  }

  for (const card of document.querySelectorAll(".chat-card")) {
    for (const sheet of card.shadowRoot?.styleSheets ?? []) moveToHost(sheet);
  }
});
