// Lets the reader jump from a footnote's reference to its note, and back.
//
// The two are paired by their label, such as "[1]". Ids would clash between messages, and a link to one would change
// the host page's address without reaching into the shadow root.

import { h } from "../dom.js";

/**
 * Make a button of each reference that has a note, and of that note's label.
 * @param {HTMLElement} prose A text that has ended. Until then, its notes may still be to come.
 */
export function linkFootnotes(prose) {
  const labels = new Map([...prose.querySelectorAll(".footnote-label")].map((label) => [label.textContent, label]));
  // Backwards, so that a note leads to its first reference until the reader has come from another.
  for (const reference of [...prose.querySelectorAll(".footnote-ref")].reverse()) {
    const label = labels.get(reference.textContent);
    if (!label) continue;
    const toNote = buttonIn(reference);
    const back = buttonIn(label);
    toNote.title = label.parentElement?.textContent ?? "";
    back.onclick = () => toNote.focus();
    toNote.onclick = () => {
      back.onclick = () => toNote.focus();
      back.focus();
    };
  }
}

/**
 * The button that holds a marker's text. It is made if there is none yet.
 * @param {Element} marker
 */
function buttonIn(marker) {
  return marker.querySelector("button") ?? marker.appendChild(h("button", { type: "button" }, ...marker.childNodes));
}
