// One text part of an answer.
//
// While it streams, the server sends HTML for the text up to some point, block by block. Only the blocks that changed
// are touched, and the text past that point is shown raw until its HTML comes.

import { h, morph } from "../dom.js";
import { copy } from "./clipboard.js";
import { buildNodes } from "./html.js";
import { keepSelection } from "./selection.js";

/** How much of the rendered text is searched for a closing code fence or for trailing white space. */
const LOOK_BACK = 80;
const CLOSING_FENCE = /(```|~~~)\s*$/;

/** @param {Context} context */
export function createMarkdown({ base, announce }) {
  const element = h("div", "prose");
  // The raw text is in two pieces: what continues the last rendered line, and what comes after that line.
  const rawSameLine = h("span", "raw");
  const rawLaterLines = h("p", { class: "raw", dir: "auto" });
  /**
   * The blocks on screen. `end` is the number of child nodes up to and including the block's.
   * @type {{html: string, end: number}[]}
   */
  let drawnBlocks = [];
  /** @type {TextPart} */
  let shown;

  /** @param {TextPart} part */
  function update(part) {
    if (part === shown) return;
    shown = part;
    const { text, html, blocks = [], upto = 0 } = part;
    const hasEnded = typeof html === "string";
    keepSelection(element, () => {
      drawBlocks(hasEnded ? splitLikeDrawn(html) : blocks);
      drawRawText(text, hasEnded ? text.length : upto);
    });
    if (hasEnded && element.querySelector(".footnote-ref")) {
      // Without this code, the notes can still be read.
      import("../lazy/footnotes.js").then((module) => module.linkFootnotes(element), console.error);
    }
  }

  function renderedNodeCount() {
    return drawnBlocks.at(-1)?.end ?? 0;
  }

  /** @param {string[]} blocks */
  function drawBlocks(blocks) {
    let unchanged = 0;
    while (unchanged < blocks.length && blocks[unchanged] === drawnBlocks[unchanged]?.html) unchanged += 1;
    if (unchanged === blocks.length && unchanged === drawnBlocks.length) return;

    rawSameLine.remove();
    rawLaterLines.remove();
    drawnBlocks = drawnBlocks.slice(0, unchanged);
    const start = renderedNodeCount();
    const nodes = [];
    for (const html of blocks.slice(unchanged)) {
      nodes.push(...buildNodes(html, base));
      drawnBlocks.push({ html, end: start + nodes.length });
    }
    morph(element, nodes, start);
  }

  /**
   * Split the final HTML into the blocks that are already on screen and the rest, so that only the rest is parsed.
   * @param {string} html
   */
  function splitLikeDrawn(html) {
    const blocks = [];
    let rest = html;
    for (const block of drawnBlocks) {
      if (!rest.startsWith(block.html)) break;
      blocks.push(block.html);
      rest = rest.slice(block.html.length);
    }
    return [...blocks, rest];
  }

  /**
   * Show the text that has no HTML yet where its HTML will be, so that it does not jump when that comes.
   * @param {string} text
   * @param {number} upto How much of the text is rendered.
   */
  function drawRawText(text, upto) {
    const lastBlock = /** @type {Element | undefined} */ (element.childNodes[renderedNodeCount() - 1]);
    const lastLine = lastBlock && lastLineOf(lastBlock);
    const { sameLine, laterLines } = splitRawText(text, upto, lastLine);
    showText(rawSameLine, lastLine, sameLine);
    showText(rawLaterLines, element, laterLines.trimStart());
  }

  /** @param {MouseEvent} event */
  function copyClickedCode(event) {
    const button = /** @type {Element} */ (event.target).closest("button");
    const code = button?.closest(".code")?.querySelector("pre");
    if (button && code) copy(button, code.textContent, announce);
  }

  element.onclick = copyClickedCode;
  return { element, update };
}

/**
 * The innermost element that holds a block's last line, such as the last item of a list.
 * @param {Element} block
 */
function lastLineOf(block) {
  let line = block;
  while (line.lastElementChild?.matches("p, ul, ol, li, blockquote, pre, pre > code")) line = line.lastElementChild;
  return line;
}

/**
 * Divide the text from `upto` on into what belongs inside `lastLine` and what comes after it.
 * @param {string} text
 * @param {number} upto
 * @param {Element | undefined} lastLine
 */
function splitRawText(text, upto, lastLine) {
  const renderedTail = text.slice(Math.max(0, upto - LOOK_BACK), upto);
  const raw = text.slice(upto);

  const isInOpenCodeBlock = lastLine?.matches("code") && !CLOSING_FENCE.test(renderedTail);
  if (isInOpenCodeBlock) return { sameLine: raw, laterLines: "" };

  const continuesProse = raw && lastLine?.matches("p, li, [aria-level]");
  if (!continuesProse) return { sameLine: "", laterLines: raw };

  // Rendering drops white space at the end of the text, so it is put back in front of what follows.
  const spaced = renderedTail.slice(renderedTail.trimEnd().length) + raw;
  const endOfLine = spaced.search(/\n|$/);
  return { sameLine: spaced.slice(0, endOfLine), laterLines: spaced.slice(endOfLine) };
}

/**
 * Show `text` in `holder` at the end of `parent`. With no text, take the holder off the page.
 * @param {Element} holder
 * @param {Element | undefined} parent
 * @param {string} text
 */
function showText(holder, parent, text) {
  morph(holder, [text]);
  if (!text) {
    holder.remove();
  } else if (holder.parentNode !== parent) {
    parent?.append(holder);
  }
}
