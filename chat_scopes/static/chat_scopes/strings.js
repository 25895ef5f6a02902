/** @type {Record<string, string>} */
let strings = {};
/** @type {string | undefined} */
let locale;
/** Each is slow to build. @type {Record<string, Intl.DateTimeFormat>} */
const formats = {};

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
export function when(time, options) {
  const key = locale + JSON.stringify(options, (_, value) => value ?? null);
  formats[key] ??= new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short", ...options });
  return formats[key].format(time);
}

/** The time of day for today, else the date. @param {number} time */
export const briefly = (time) =>
  when(time, { [new Date(time).toDateString() === new Date().toDateString() ? "dateStyle" : "timeStyle"]: undefined });

/** @param {Problem} problem */
export const explain = ({ status, message, retryAt }) =>
  status === "quota_exceeded" && retryAt ? `${message} ${t("retryAt", { time: when(retryAt) })}` : message;
