// The transcript's scroll position. It follows the end until the reader scrolls up, and from then on holds their place.
//
// That place is `memory.anchor`, which is null while the end is followed. Between turns, a press on a control in a
// message holds the view still either way, whatever grows or shrinks.

import { h } from "../dom.js";
import { t } from "../strings.js";
import { iconButton } from "./controls.js";

/** Scrolling down to within this distance of the end counts as reaching it. */
const NEAR_END_PX = 32;
/** Scroll positions are fractional, so a smaller difference than this is none. */
const ROUNDING_PX = 1;
/** The space above a message that is scrolled to. */
const MARGIN_PX = 24;

/**
 * @param {AbortSignal} signal
 * @param {HTMLElement} column All that scrolls.
 * @param {HTMLElement} messageList The messages in the column, each with a `data-position` and a
 *   `data-last-position`. They differ where an answer has been joined with its continuation.
 * @param {Memory} memory
 */
export function createScroller(signal, column, messageList, memory) {
  const element = h(
    "div",
    { class: "scroller", part: "messages", tabindex: 0, role: "group", "aria-label": t("messages") },
    column,
  );
  const jumpButton = iconButton("jumpToLatest", "down", () => {
    element.focus();
    scrollToEnd();
  });
  /** True until the view is back at the place that was remembered from an earlier visit. */
  let isRestoring = memory.anchor !== null;
  let lastScrollTop = 0;
  let isStreaming = false;
  /**
   * What a press keeps still, and how far above the top of the view it starts.
   * @type {{node: Element, offset: number} | null}
   */
  let held = null;

  function rows() {
    return /** @type {HTMLElement[]} */ ([...messageList.children]);
  }

  /**
   * How far above the top of the view a message starts.
   * @param {Element} row
   */
  function offsetOf(row) {
    return element.getBoundingClientRect().top - row.getBoundingClientRect().top;
  }

  function distanceToEnd() {
    return element.scrollHeight - element.clientHeight - element.scrollTop;
  }

  /**
   * @param {Anchor} anchor
   * @returns {number} 0 if its message is gone.
   */
  function distanceTo({ position, offset }) {
    const row = rows().find(
      ({ dataset }) => Number(dataset.position) <= position && position <= Number(dataset.lastPosition),
    );
    return row ? offset - offsetOf(row) : 0;
  }

  /** @returns {Anchor} */
  function currentAnchor() {
    const row = rows().findLast((candidate) => offsetOf(candidate) >= 0) ?? rows()[0];
    return { position: Number(row?.dataset.position), offset: row ? offsetOf(row) : 0 };
  }

  /** @param {Anchor | null} anchor Null for the end. */
  function scrollTo(anchor) {
    const distance = anchor ? distanceTo(anchor) : distanceToEnd();
    // Setting `scrollTop` needlessly would cut a smooth scroll short.
    if (Math.abs(distance) >= ROUNDING_PX) element.scrollTop += distance;
    lastScrollTop = element.scrollTop;
    if (anchor && !isRestoring) {
      memory.anchor = distanceToEnd() <= ROUNDING_PX ? null : currentAnchor();
    }
    jumpButton.hidden = !memory.anchor;
  }

  /** @param {MouseEvent} event */
  function holdPressed({ target }) {
    const control = /** @type {Element} */ (target).closest("button, summary");
    const row = control?.closest("[data-position]");
    if (!control || !row || isStreaming) return;
    trackReader();
    // The start of the message stays if it is in view. Otherwise the control stays under the pointer.
    const node = offsetOf(row) <= 0 ? row : control;
    held = { node, offset: offsetOf(node) };
    reserveHeight();
  }

  /** Keep the column long enough for the present view. If it got shorter, the browser would scroll. */
  function reserveHeight() {
    column.style.minHeight = `max(100%, ${Math.floor(element.scrollTop) + element.clientHeight}px)`;
  }

  function returnToHeld() {
    if (held?.node.isConnected) element.scrollTop += held.offset - offsetOf(held.node);
    lastScrollTop = element.scrollTop;
    if (memory.anchor) memory.anchor = currentAnchor();
  }

  function showJumpButtonIfAbove() {
    jumpButton.hidden = distanceToEnd() <= NEAR_END_PX;
  }

  function release() {
    held = null;
    column.style.minHeight = "";
  }

  /**
   * A turn that starts ends the hold, so that a view which followed the end before the press follows it again.
   * @param {boolean} value
   */
  function setStreaming(value) {
    isStreaming = value;
    if (!messageList.firstChild || (isStreaming && !memory.anchor)) release();
  }

  /** Go to the end, and follow it from now on. */
  function scrollToEnd() {
    release();
    isRestoring = false;
    memory.anchor = null;
    scrollTo(null);
  }

  /**
   * Bring a message to the top of the view.
   * @param {number} position
   */
  function scrollToMessage(position) {
    isRestoring = false;
    scrollTo({ position, offset: -MARGIN_PX });
  }

  /** Note where the reader has scrolled to. Our own scrolling does not count, as `scrollTo` has noted it already. */
  function trackReader() {
    const movement = element.scrollTop - lastScrollTop;
    lastScrollTop = element.scrollTop;
    const isHidden = element.clientHeight === 0;
    if (isRestoring || movement === 0 || isHidden) return;

    const wasHeld = held !== null;
    held = null;
    // Room that a press has reserved goes as the reader scrolls up.
    if (column.style.minHeight) reserveHeight();
    const tolerance = movement > 0 ? NEAR_END_PX : ROUNDING_PX;
    if (distanceToEnd() <= tolerance) {
      memory.anchor = null;
    } else if (movement < 0 || memory.anchor || wasHeld) {
      memory.anchor = currentAnchor();
    }
    jumpButton.hidden = !memory.anchor;
  }

  /**
   * Change the transcript without moving the text that the reader is looking at.
   * @param {() => void} change
   */
  function keepPosition(change) {
    // The scroll event for the reader's last movement may not have fired yet.
    trackReader();
    const anchor = memory.anchor && currentAnchor();
    change();
    if (held) {
      returnToHeld();
      reserveHeight();
      showJumpButtonIfAbove();
    } else if (!isRestoring) {
      scrollTo(anchor);
    }
  }

  /**
   * Whether the remembered place is above the messages that are loaded.
   * @param {number} firstLoaded The position of the first of them.
   */
  function needsMessagesAbove(firstLoaded) {
    return isRestoring && memory.anchor !== null && memory.anchor.position < firstLoaded;
  }

  /** Go back to the remembered place, if that is still to be done. */
  function restorePosition() {
    if (!isRestoring || !memory.anchor) return;
    isRestoring = false;
    scrollTo(memory.anchor);
  }

  function stopRestoring() {
    isRestoring = false;
  }

  const resizeObserver = new ResizeObserver(() => {
    if (held) {
      returnToHeld();
      showJumpButtonIfAbove();
    } else if (!memory.anchor) {
      scrollTo(null);
    }
  });
  resizeObserver.observe(column);
  resizeObserver.observe(element);
  signal.addEventListener("abort", () => resizeObserver.disconnect());
  messageList.addEventListener("click", holdPressed, { capture: true });
  element.onscroll = trackReader;
  jumpButton.hidden = true;

  return {
    element,
    jumpButton,
    scrollToEnd,
    scrollToMessage,
    setStreaming,
    keepPosition,
    needsMessagesAbove,
    restorePosition,
    stopRestoring,
  };
}
