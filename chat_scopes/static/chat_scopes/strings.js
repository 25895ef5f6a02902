/** @type {Record<string, string>} */
let strings = {};
/** @type {string | undefined} */
let locale;

/** @param {string} json @param {string} language */
export function setStrings(json, language) {
  strings = JSON.parse(json);
  locale = language || undefined;
}

/**
 * A string from `strings.py`. A state that this client does not know shows under its own name.
 * @param {string} key @param {Record<string, string | number>} values
 */
export const t = (key, values = {}) =>
  (strings[key] ?? key.replace(/.*\./, "")).replace(/%\((\w+)\)s/g, (_, name) => values[name].toLocaleString(locale));

/** @param {number} time @param {Intl.DateTimeFormatOptions} [options] */
export const when = (time, options) =>
  new Date(time).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short", ...options });

/** @param {Problem} problem */
export const explain = ({ message, retryAt }) =>
  retryAt ? `${message} ${t("retryAt", { time: when(Math.ceil(retryAt / 60_000) * 60_000) })}` : message;
