// The row of small controls under the composer, which the team's controls and the model picker share.

import { h } from "../dom.js";
import { styled } from "./stylesheet.js";

/**
 * The composer's footer, which is made on first use.
 * @param {HTMLElement} composer
 */
export function footerOf(composer) {
  if (!composer.nextElementSibling) composer.after(styled("footer.css", h("div", "footer")));
  return /** @type {HTMLElement} */ (composer.nextElementSibling);
}
