import { h } from "../dom.js";
import { t } from "../strings.js";
import { iconButton } from "./controls.js";

const NEAR_END_PX = 32;

/**
 * Follows the end of the transcript until the reader scrolls up, and from then on holds their place.
 * @param {AbortSignal} signal @param {HTMLElement} column @param {HTMLElement} list @param {Memory} memory
 */
export function createScroller(signal, column, list, memory) {
  const element = h("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": t("messages") }, column);
  const jump = iconButton("jumpToLatest", "down", () => {
    element.focus();
    pin();
  });
  let seeking = !!memory.anchor;
  let lastTop = 0;

  const rows = () => /** @type {HTMLElement[]} */ ([...list.children]);
  /** @param {Element} row */
  const offsetOf = (row) => element.getBoundingClientRect().top - row.getBoundingClientRect().top;
  const distance = () => element.scrollHeight - element.clientHeight - element.scrollTop;

  /** @returns {Anchor} */
  function measure() {
    const row = rows().findLast((each) => offsetOf(each) >= 0) ?? rows()[0];
    return { position: Number(row?.dataset.position), offset: row ? offsetOf(row) : 0 };
  }

  /** @param {Anchor | null} anchor */
  function moveTo(anchor) {
    const row = anchor && rows().find(({ dataset }) => Number(dataset.position) === anchor.position);
    const shift = !anchor ? distance() : row ? anchor.offset - offsetOf(row) : 0;
    // Setting it needlessly would cut a smooth scroll short.
    if (Math.abs(shift) >= 1) element.scrollTop += shift;
    lastTop = element.scrollTop;
    if (anchor && !seeking) memory.anchor = distance() <= 1 ? null : measure();
    jump.hidden = !memory.anchor;
  }

  function pin() {
    seeking = false;
    moveTo((memory.anchor = null));
  }

  function noticeScroll() {
    const moved = element.scrollTop - lastTop;
    lastTop = element.scrollTop;
    if (seeking || !moved || !element.clientHeight) return;
    const atEnd = distance() <= (moved > 0 ? NEAR_END_PX : 1);
    if (atEnd || moved < 0 || memory.anchor) memory.anchor = atEnd ? null : measure();
    jump.hidden = !memory.anchor;
  }

  jump.hidden = true;
  element.onscroll = noticeScroll;
  const observer = new ResizeObserver(() => memory.anchor || moveTo(null));
  observer.observe(column);
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());

  return {
    element,
    jump,
    pin,
    stopSeeking: () => (seeking = false),

    /** Change the transcript without moving the text in view. @param {() => void} change */
    hold(change) {
      noticeScroll();
      const anchor = memory.anchor && measure();
      change();
      if (!seeking) moveTo(anchor);
    },

    /** Go back to the remembered place. True while that is above the `first` position loaded. @param {number} first */
    seek(first) {
      if (!seeking || !memory.anchor) return false;
      if (memory.anchor.position < first) return true;
      seeking = false;
      moveTo(memory.anchor);
      return false;
    },
  };
}
