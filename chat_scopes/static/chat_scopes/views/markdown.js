import { h, morph } from "../dom.js";
import { linkTarget } from "../routes.js";
import { copy, iconButton } from "./controls.js";
import { keepSelection } from "./selection.js";

const SPOKEN_HTML = 12_000;

/** The only way in for markup: HTML that the server has sanitised. @param {string} html */
function parse(html) {
  const template = h("template");
  template.innerHTML = html;
  return template.content;
}

/**
 * An answer as a screen reader should say it. A very long one is cut: the rest is in the transcript.
 * @param {Message} message
 */
export function spokenText({ parts }) {
  const html = parts.map((part) => (part.type === "text" ? part.html : "")).join("");
  return parse(html.slice(0, SPOKEN_HTML)).textContent.trim() + (html.length > SPOKEN_HTML ? "…" : "");
}

/** @param {Element} element @param {HTMLElement} wrapper */
function wrap(element, wrapper) {
  element.replaceWith(wrapper);
  wrapper.append(element);
}

/** @param {string} html @param {string} base */
function build(html, base) {
  const content = parse(html);
  for (const link of content.querySelectorAll("a")) {
    const href = linkTarget(base, link.getAttribute("href"));
    if (href) link.href = href;
    if (!href?.startsWith(base)) link.target = "_blank";
  }
  for (const heading of content.querySelectorAll("h1,h2,h3,h4,h5,h6")) heading.setAttribute("aria-level", "4");
  for (const table of content.querySelectorAll("table")) wrap(table, h("div", { class: "table", tabindex: 0 }));
  for (const pre of content.querySelectorAll("pre")) {
    const language = /language-(\S+)/.exec(pre.firstElementChild?.className ?? "")?.[1];
    pre.tabIndex = 0;
    const bar = h("div", "bar", h("span", "", language), iconButton("copyCode", "copy", () => {}));
    wrap(pre, h("div", { class: "code", dir: "ltr" }, bar));
  }
  for (const block of content.children) if (!block.hasAttribute("dir")) block.setAttribute("dir", "auto");
  return [...content.childNodes].filter((node) => !(node instanceof Text) || node.data.trim());
}

/** One text part. Only blocks whose HTML changed are touched. @param {Context} context */
export function createMarkdown({ base, announce }) {
  const element = h("div", "prose");
  const sameLine = h("span", "raw");
  const laterLines = h("p", { class: "raw", dir: "auto" });
  /** @type {{html: string, end: number}[]} */
  const drawn = [];
  /** @type {TextPart} */
  let shown;

  /** @param {string[]} blocks */
  function drawBlocks(blocks) {
    let first = 0;
    while (first < blocks.length && blocks[first] === drawn[first]?.html) first++;
    if (first === blocks.length && first === drawn.length) return;
    sameLine.remove();
    laterLines.remove();
    drawn.length = first;
    const start = drawn.at(-1)?.end ?? 0;
    const nodes = [];
    for (const html of blocks.slice(first)) {
      nodes.push(...build(html, base));
      drawn.push({ html, end: start + nodes.length });
    }
    morph(element, nodes, start);
  }

  /**
   * The stored HTML, split where it agrees with the blocks on screen, so that those are not parsed again.
   * @param {string} html
   */
  function asBlocks(html) {
    const blocks = [];
    for (const block of drawn) {
      if (!html.startsWith(block.html)) break;
      blocks.push(block.html);
      html = html.slice(block.html.length);
    }
    return [...blocks, html];
  }

  /**
   * Text that is not rendered yet goes on from the last line, so that it does not jump when it is.
   * @param {string} text @param {number} upto
   */
  function drawRaw(text, upto) {
    let line = /** @type {Element | null} */ (element.childNodes[(drawn.at(-1)?.end ?? 0) - 1] ?? null);
    while (line?.lastElementChild?.matches("p,ul,ol,li,blockquote,pre,pre>code")) line = line.lastElementChild;
    const before = text.slice(Math.max(0, upto - 80), upto);
    let raw = text.slice(upto);
    let split = 0;
    if (line?.matches("code") && !/(```|~~~)\s*$/.test(before)) split = raw.length;
    else if (raw && line?.matches("p,li,[aria-level]")) {
      raw = before.slice(before.trimEnd().length) + raw;
      split = raw.search(/\n|$/);
    }
    place(sameLine, line, raw.slice(0, split));
    place(laterLines, element, raw.slice(split).trimStart());
  }

  /** @param {Element} node @param {Element | null} parent @param {string} text */
  function place(node, parent, text) {
    morph(node, [text]);
    if (!text) node.remove();
    else if (node.parentNode !== parent) parent?.append(node);
  }

  element.onclick = ({ target }) => {
    const source = /** @type {Element} */ (target).closest("button");
    const code = source?.closest(".code")?.querySelector("pre");
    if (source && code) copy(source, code.textContent, announce);
  };

  return {
    /** @param {TextPart} part */
    update(part) {
      if (part === shown) return element;
      const { text, html, blocks = [], upto = 0 } = (shown = part);
      const ended = typeof html === "string";
      keepSelection(element, () => {
        drawBlocks(ended ? asBlocks(html) : blocks);
        drawRaw(text, ended ? text.length : upto);
      });
      return element;
    },
  };
}
