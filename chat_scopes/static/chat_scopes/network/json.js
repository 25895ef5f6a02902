// JSON from the server.

/** Integers of up to 15 digits always fit a JavaScript number. */
const LONG_NUMBER = /\d{16}/;

/** Not in every browser yet, nor in TypeScript's library. */
const { rawJSON } = /** @type {any} */ (JSON);

/**
 * Parse JSON without rounding large integers, because people approve a tool's arguments as they are shown.
 * @param {string} text
 */
export function parseJson(text) {
  return rawJSON && LONG_NUMBER.test(text) ? JSON.parse(text, keepDigits) : JSON.parse(text);
}

/**
 * Replace an integer that was rounded with an object that `JSON.stringify` writes as the original digits.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source: string}} [context]
 */
function keepDigits(_key, value, context) {
  const wasRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return wasRounded ? rawJSON(context?.source) : value;
}
