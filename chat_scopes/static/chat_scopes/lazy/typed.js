// Keeps what is half typed in a small field in its conversation's memory, so that it outlives a reload as a draft does.

import { allMemories, save } from "../memory.js";

/**
 * @param {Memory} memory
 * @param {string} key Tells the field from the conversation's others.
 * @param {string} text With "", nothing is kept.
 */
export function setTyped(memory, key, text) {
  // A late response must not bring back a memory that a sign-out has removed.
  if (!allMemories().includes(memory)) return;
  const entries = Object.entries({ ...memory.typed, [key]: text });
  save(memory, { typed: Object.fromEntries(entries.filter(([, value]) => value)) });
}

/**
 * Fill a field with what was typed in it before, and keep what is typed from now on.
 * @param {Memory} memory
 * @param {string} key
 * @param {HTMLInputElement | HTMLTextAreaElement} field It has the value that is not worth keeping.
 * @returns {() => void} Forgets the text. For when it has been sent or given up.
 */
export function keepTyped(memory, key, field) {
  const untouched = field.value;
  field.value = memory.typed[key] ?? untouched;
  field.addEventListener("input", () => setTyped(memory, key, field.value === untouched ? "" : field.value));
  return () => setTyped(memory, key, "");
}

/**
 * The same for a dialog's field. Closing the dialog gives its text up. Leaving the chat or the page does not.
 * @param {Context} context
 * @param {Memory} memory
 * @param {string} key
 * @param {HTMLInputElement} field
 * @param {AbortSignal} showing The dialog's.
 */
export function keepTypedInDialog({ signal }, memory, key, field, showing) {
  const forget = keepTyped(memory, key, field);
  showing.addEventListener("abort", () => signal.aborted || forget());
}
