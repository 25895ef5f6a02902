// The only way in for a model's markup: HTML that the server has rendered from Markdown and sanitised.

import { h } from "../dom.js";
import { checkedLinkTarget } from "../routes.js";
import { iconButton } from "./controls.js";

/** How much of an answer's HTML is announced. The rest can be read in the transcript. */
const MAX_SPOKEN_HTML = 12_000;
/** A formula cannot wrap. One in the line with more symbols than this may be wider than a phone. */
const LONG_FORMULA = 16;
/** Text in these scripts may break between any two characters. */
const BREAKS_ANYWHERE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]/u;
/** A cell of such text stays on one line up to this many characters. */
const SHORT_CELL = 8;

/**
 * An answer as a screen reader should say it.
 * @param {Message} message
 */
export function spokenText({ parts }) {
  const html = parts.map((part) => (part.type === "text" ? part.html : "")).join("");
  const content = parse(html.slice(0, MAX_SPOKEN_HTML));
  // The bare text of a formula misleads: one half would be read as "12".
  for (const math of content.querySelectorAll("math")) math.replaceWith(math.getAttribute("alttext") ?? "");
  // Likewise, ten cubed would be read as "103".
  for (const power of content.querySelectorAll("sup:not([class])")) power.before("^");
  // A list in an item follows the item's text with no white space, and "1" and "2" would be read as "12".
  for (const list of content.querySelectorAll("li > :is(ul, ol)")) list.before(" ");
  const text = content.textContent.trim();
  return html.length > MAX_SPOKEN_HTML ? `${text}…` : text;
}

/**
 * The top-level nodes of some HTML, made ready for the transcript.
 * @param {string} html
 * @param {string} base
 */
export function buildNodes(html, base) {
  const content = parse(html);
  for (const link of content.querySelectorAll("a")) {
    prepareLink(link, base);
  }
  for (const heading of content.querySelectorAll("h1, h2, h3, h4, h5, h6")) {
    // In the page's outline, an answer's headings all come under the message's own h3.
    heading.setAttribute("aria-level", "4");
  }
  for (const table of content.querySelectorAll("table")) {
    prepareTable(table);
  }
  for (const math of content.querySelectorAll("math")) {
    const mayBeWide = math.hasAttribute("display") || math.textContent.length > LONG_FORMULA;
    // A selection copies the source in its place. The bare text of one half would be pasted as 1 and 2.
    math.before(h("span", { class: "latex", "aria-hidden": true }, math.getAttribute("alttext")));
    if (mayBeWide) wrap(math, h("span", { class: "formula", dir: "ltr", tabindex: 0 }));
  }
  for (const list of content.querySelectorAll("ol")) {
    const numbers = [list.start + list.children.length, ...[...list.querySelectorAll("li")].map((item) => item.value)];
    list.classList.toggle(
      "long-numbers",
      numbers.some((number) => number > 100),
    );
  }
  for (const pre of content.querySelectorAll("pre")) {
    prepareCodeBlock(pre);
  }
  for (const block of content.children) {
    if (!block.hasAttribute("dir")) block.setAttribute("dir", "auto");
  }
  return [...content.childNodes].filter((node) => !isBlankText(node));
}

/** @param {string} html */
function parse(html) {
  const template = h("template");
  template.innerHTML = html;
  return template.content;
}

/**
 * Put a link to one of the chat's pages under `base`, and open one that leaves the site in a new tab.
 * @param {HTMLAnchorElement} link
 * @param {string} base
 */
function prepareLink(link, base) {
  const href = checkedLinkTarget(base, link.getAttribute("href") ?? "");
  if (href) link.href = href;
  if (!href?.startsWith("/")) link.target = "_blank";
}

/**
 * Let a table scroll sideways. Left alone, a browser would first squeeze a Chinese column to one character a line.
 * @param {HTMLTableElement} table
 */
function prepareTable(table) {
  for (const cell of table.querySelectorAll("th, td")) {
    const text = cell.textContent;
    if (BREAKS_ANYWHERE.test(text)) cell.className = text.length <= SHORT_CELL ? "one-line" : "wide";
  }
  wrap(table, h("div", { class: "table", dir: table.dir, tabindex: 0 }));
}

/**
 * Give a code block a bar with its language and a copy button.
 * @param {HTMLPreElement} pre
 */
function prepareCodeBlock(pre) {
  const language = /language-(\S+)/.exec(pre.firstElementChild?.className ?? "")?.[1];
  // The Markdown view handles the click, for all its code blocks at once.
  const copyButton = iconButton("copyCode", "copy", () => {});
  const bar = h("div", "bar", h("span", {}, language), copyButton);
  pre.tabIndex = 0;
  wrap(pre, h("div", { class: "code", dir: "ltr" }, bar));
}

/**
 * @param {Element} element
 * @param {HTMLElement} wrapper
 */
function wrap(element, wrapper) {
  element.replaceWith(wrapper);
  wrapper.append(element);
}

/** @param {Node} node */
function isBlankText(node) {
  return node instanceof Text && node.data.trim() === "";
}
