// Keeps the reader's text selection while a streaming answer is redrawn.

import { rootOf } from "../dom.js";

/** @typedef {[node: Node, offset: number]} Point A place in the DOM, as the Selection API takes it. */

/**
 * Run `change`, and if that alters what is selected in `element`, select the same words again.
 * It does so when formatting replaces nodes, as when `**` closes or code is highlighted.
 * @param {Element} element
 * @param {() => void} change
 */
export function keepSelection(element, change) {
  const restore = saveSelection(element);
  change();
  restore?.();
}

/**
 * @param {Element} element
 * @returns {(() => void) | null} A function that restores the selection, or null if none ends in `element`.
 */
function saveSelection(element) {
  const selection = element.isConnected ? selectionAround(element) : null;
  if (!selection?.rangeCount) return null;
  const range = selection.getRangeAt(0);
  if (range.collapsed || !element.contains(range.endContainer)) return null;

  const { startContainer, startOffset, endContainer, endOffset } = range;
  const isBackwards = selection.anchorNode === endContainer && selection.anchorOffset === endOffset;
  const startsInside = element.contains(startContainer);
  const oldIndex = startsInside ? indexOfPoint(element, [startContainer, startOffset]) : 0;
  const words = element.textContent.slice(oldIndex, indexOfPoint(element, [endContainer, endOffset]));
  const wholeSelection = range.toString();

  return () => {
    const isIntact = selection.rangeCount > 0 && selection.getRangeAt(0).toString() === wholeSelection;
    if (isIntact) return;

    const index = findNearest(element.textContent, words, oldIndex);
    /** @type {Point} */
    const start = startsInside ? pointAtIndex(element, index) : [startContainer, startOffset];
    const end = pointAtIndex(element, index + words.length);
    if (isBackwards) {
      selection.setBaseAndExtent(...end, ...start);
    } else {
      selection.setBaseAndExtent(...start, ...end);
    }
  };
}

/**
 * @param {Element} element
 * @returns {Selection | null}
 */
function selectionAround(element) {
  // Chromium hides a shadow tree's selection from the document, and has a method of its own on the root.
  const root = /** @type {ShadowRoot & {getSelection?: () => Selection | null}} */ (rootOf(element));
  return root.getSelection?.() ?? document.getSelection();
}

/**
 * The index of the occurrence of `words` that is nearest to `index`, or `index` itself if there is none.
 * @param {string} text
 * @param {string} words
 * @param {number} index
 */
function findNearest(text, words, index) {
  const before = text.lastIndexOf(words, index);
  const after = text.indexOf(words, index);
  if (before < 0) return after < 0 ? index : after;
  if (after < 0) return before;
  return index - before <= after - index ? before : after;
}

/**
 * How many characters of the element's text come before a point.
 * @param {Element} element
 * @param {Point} point
 */
function indexOfPoint(element, point) {
  const range = new Range();
  range.setStart(element, 0);
  range.setEnd(...point);
  return range.toString().length;
}

/**
 * The point that has `index` characters of the element's text before it.
 * @param {Element} element
 * @param {number} index
 * @returns {Point}
 */
function pointAtIndex(element, index) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  let remaining = index;
  while (walker.nextNode()) {
    const node = /** @type {Text} */ (walker.currentNode);
    if (remaining <= node.length) return [node, remaining];
    remaining -= node.length;
  }
  return [element, element.childNodes.length];
}
