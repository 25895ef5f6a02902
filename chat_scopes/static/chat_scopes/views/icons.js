// Line icons, drawn on a grid of 24 by 24.

import { h } from "../dom.js";

const PATHS = {
  alert: "M12 3a9 9 0 1 0 .01 0M12 8v5m0 3v.01",
  check: "m5 13 4 4L19 7",
  clip: "m19 12-7 7a5 5 0 0 1-7-7l8-8a3 3 0 0 1 5 5l-8 8a1 1 0 0 1-2-2l7-7",
  clock: "M12 3a9 9 0 1 0 .01 0M12 7v5l3 2",
  close: "m6 6 12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  down: "M12 5v14m-6-6 6 6 6-6",
  edit: "m4 20 1-5L16 4l4 4L9 19z",
  list: "M4 7h16M4 12h16M4 17h10",
  more: "M5 11a1 1 0 1 0 .01 0M12 11a1 1 0 1 0 .01 0M19 11a1 1 0 1 0 .01 0",
  next: "m9 6 6 6-6 6",
  paper: "M14 3H6v18h13V8zv5h5",
  people: "M9 4a4 4 0 1 0 .01 0M2 20q1-5 7-5t7 5m0-16a4 4 0 0 1 0 8m3 3q2 1 3 5",
  plus: "M12 5v14M5 12h14",
  previous: "m15 6-6 6 6 6",
  retry: "M19 8a8 8 0 1 0 1 5m0-10v5h-5",
  spinner: "M12 4a8 8 0 1 0 8 8",
  stop: "M8 8h8v8H8z",
  thumb: "M7 11v9H3v-9zl4-8c3 0 3 3 2 6h6q2 0 2 2l-2 7q-.5 2-2.5 2H7",
  up: "M12 19V5m-6 6 6-6 6 6",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const element = h("span", { class: `icon ${name}`, "aria-hidden": true });
  element.innerHTML = `<svg viewBox="0 0 24 24"><path d="${PATHS[name]}"/></svg>`;
  return element;
}
