// Gives a view of this folder its stylesheet, which the first view then need not load.

import { h } from "../dom.js";

/**
 * @param {string} name A file in this folder.
 * @param {HTMLElement} element It is out of sight until it is styled.
 */
export function styled(name, element) {
  const reveal = () => element.removeAttribute("style");
  element.style.visibility = "hidden";
  const href = new URL(name, import.meta.url);
  element.prepend(h("link", { rel: "stylesheet", href, onload: reveal, onerror: reveal }));
  return element;
}
