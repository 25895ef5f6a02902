import { rootOf } from "../dom.js";

/** @param {Element} element @param {Node} node @param {number} offset */
function textOffset(element, node, offset) {
  const range = new Range();
  range.setStart(element, 0);
  range.setEnd(node, offset);
  return range.toString().length;
}

/** @param {Element} element @param {number} offset @returns {[Node, number]} */
function pointAt(element, offset) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  for (let node; (node = /** @type {Text} */ (walker.nextNode())); offset -= node.length) {
    if (offset <= node.length) return [node, offset];
  }
  return [element, element.childNodes.length];
}

/**
 * Formatting replaces nodes, as when `**` closes or code is highlighted. If that changes what is selected in
 * `element`, select the same words again.
 * @param {Element} element @param {() => void} change
 */
export function keepSelection(element, change) {
  // Chromium hides a shadow tree's selection from the document.
  const selection = /** @type {Selection | null} */ (
    /** @type {any} */ (rootOf(element)).getSelection?.() ?? getSelection()
  );
  const range = element.isConnected && selection?.rangeCount && selection.getRangeAt(0);
  if (!range || range.collapsed || !element.contains(range.endContainer)) return change();

  const backwards = selection.anchorNode === range.endContainer && selection.anchorOffset === range.endOffset;
  const { startContainer, startOffset } = range;
  const inside = element.contains(startContainer);
  const start = inside ? textOffset(element, startContainer, startOffset) : 0;
  const words = element.textContent.slice(start, textOffset(element, range.endContainer, range.endOffset));
  const selected = range.toString();
  change();
  if (selection.rangeCount && selection.getRangeAt(0).toString() === selected) return;

  const text = element.textContent;
  const found = [text.lastIndexOf(words, start), text.indexOf(words, start)].filter((index) => index >= 0);
  const at = found.sort((a, b) => Math.abs(a - start) - Math.abs(b - start))[0] ?? start;
  /** @type {[Node, number]} */
  const from = inside ? pointAt(element, at) : [startContainer, startOffset];
  const to = pointAt(element, at + words.length);
  if (backwards) selection.setBaseAndExtent(...to, ...from);
  else selection.setBaseAndExtent(...from, ...to);
}
