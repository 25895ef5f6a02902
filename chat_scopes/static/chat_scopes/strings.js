// Text in the user's language: the strings of `strings.py`, dates and errors.

/** @type {Record<string, string>} */
let strings = {};

/** @type {string | undefined} */
let locale;

/**
 * Date formats by locale and options. They are kept because each is slow to build.
 * @type {Record<string, Intl.DateTimeFormat>}
 */
const dateFormats = {};

/**
 * @param {string} json The translated strings, by key.
 * @param {string} language
 */
export function setStrings(json, language) {
  strings = JSON.parse(json);
  locale = language || undefined;
}

/**
 * The translated string for a key, with its `%(name)s` placeholders filled in.
 * An unknown key gives its last word, so that a state which a newer server sends shows under its own name.
 * @param {string} key
 * @param {Record<string, string | number>} values
 */
export function t(key, values = {}) {
  const template = strings[key] ?? key.slice(key.lastIndexOf(".") + 1);
  return template.replace(/%\((\w+)\)s/g, (_placeholder, name) => values[name].toLocaleString(locale));
}

/**
 * @param {number} time Milliseconds since 1970.
 * @param {Intl.DateTimeFormatOptions} [options]
 */
export function formatDateTime(time, options) {
  return format(time, { dateStyle: "medium", timeStyle: "short", ...options });
}

/** The page's language, which the server is asked to answer in. */
export function pageLanguage() {
  return locale ?? "";
}

/** The IANA name of the zone that the browser is in. */
export function browserTimeZone() {
  return new Intl.DateTimeFormat().resolvedOptions().timeZone;
}

/**
 * The time of day if it is today, else the date.
 * @param {number} time Milliseconds since 1970.
 */
export function formatTimeOrDate(time) {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  return format(time, isToday ? { timeStyle: "short" } : { dateStyle: "medium" });
}

/**
 * What to tell the user about a problem. A spent budget or a rate limit also says when it lifts, in the browser's time zone.
 * @param {Problem} problem
 */
export function explain({ status, message, retryAt }) {
  if (status === "quota_exceeded" && retryAt) {
    return `${message} ${t("retryAt", { time: formatDateTime(retryAt) })}`;
  }
  if (status === "rate_limited" && retryAt) {
    return t("limitLifts", { limit: message, time: format(Math.ceil(retryAt / 1000) * 1000, { timeStyle: "medium" }) });
  }
  if (status === "turn_failed" && retryAt && retryAt > Date.now()) {
    return t("worksAgainAt", {
      problem: message,
      time: formatDateTime(Math.ceil(retryAt / 1000) * 1000, { timeStyle: "medium" }),
    });
  }
  return message;
}

/** @param {number} bytes */
export function formatSize(bytes) {
  const [unit, size] = bytes < 2 ** 20 ? ["kilobyte", Math.ceil(bytes / 2 ** 10)] : ["megabyte", bytes / 2 ** 20];
  return size.toLocaleString(locale, { style: "unit", unit, maximumFractionDigits: 1 });
}

/**
 * @param {string[]} items
 * @param {Intl.ListFormatType} [type]
 */
export function formatList(items, type) {
  return new Intl.ListFormat(locale, { type }).format(items);
}

/**
 * @param {number} time
 * @param {Intl.DateTimeFormatOptions} options
 */
function format(time, options) {
  const key = JSON.stringify([locale, options]);
  dateFormats[key] ??= new Intl.DateTimeFormat(locale, options);
  return dateFormats[key].format(time);
}
