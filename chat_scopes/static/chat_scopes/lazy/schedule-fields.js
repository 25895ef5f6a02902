// The fields of a task's schedule: a pattern, what that pattern needs, and a time zone.

import { h } from "../dom.js";
import { browserTimeZone, formatDateTime, t } from "../strings.js";
import { PATTERNS, scheduleOf } from "./patterns.js";

/** @typedef {import("./patterns.js").Values} Values */

/** @type {Record<string, string[]>} */
const FIELDS_OF_PATTERN = {
  once: ["runAt"],
  hourly: [],
  daily: ["time"],
  weekdays: ["time"],
  weekly: ["weekday", "time"],
  monthly: ["monthDay", "time"],
  cron: ["cron"],
};

export function createScheduleFields() {
  const fields = {
    pattern: h("select", {}, ...PATTERNS.map((pattern) => new Option(t(`pattern.${pattern}`), pattern))),
    weekday: h("select", {}, ...[1, 2, 3, 4, 5, 6, 0].map((day) => new Option(weekdayName(day), String(day)))),
    monthDay: h("input", { type: "number", min: 1, max: 31, required: true }),
    time: h("input", { type: "time", required: true }),
    runAt: h("input", { type: "datetime-local", required: true }),
    cron: h("input", { dir: "ltr", spellcheck: "false", autocapitalize: "off", required: true }),
    timeZone: zonePicker(),
  };
  /** @type {Record<string, Child>} */
  const hints = { cron: h("small", {}, t("cronHint")), monthDay: h("small", {}, t("monthDayHint")) };
  const rows = Object.entries(fields).map(([name, field]) => {
    const label = h("label", {}, t(name), field);
    return { name, field, element: h("div", {}, label, hints[name]) };
  });

  function showFieldsOfPattern() {
    const needed = ["pattern", ...FIELDS_OF_PATTERN[fields.pattern.value], "timeZone"];
    for (const { name, field, element } of rows) {
      element.hidden = !needed.includes(name);
      // The browser does not validate a disabled field.
      field.disabled = element.hidden;
    }
  }

  /** @param {Values} wanted */
  function fill(wanted) {
    const isListed = [...fields.timeZone.options].some((option) => option.value === wanted.timeZone);
    if (!isListed) fields.timeZone.prepend(zoneOption(wanted.timeZone));
    for (const { name, field } of rows) field.value = wanted[/** @type {keyof Values} */ (name)];
    showFieldsOfPattern();
  }

  function values() {
    return /** @type {Values} */ (Object.fromEntries(rows.map(({ name, field }) => [name, field.value])));
  }

  fields.pattern.onchange = showFieldsOfPattern;
  return { rows: rows.map((row) => row.element), fields, fill, values, schedule: () => scheduleOf(values()) };
}

/** The browser's own zone, and then all the others by city, so that typing a city's name finds it. */
function zonePicker() {
  const own = browserTimeZone();
  const others = [...Intl.supportedValuesOf("timeZone"), "UTC"].filter((zone) => zone !== own);
  const options = [...new Set(others)].map(zoneOption).sort((one, other) => one.text.localeCompare(other.text));
  return h("select", {}, zoneOption(own), h("hr"), ...options);
}

/**
 * As in "New York (America)".
 * @param {string} zone
 */
function zoneOption(zone) {
  const names = zone.replaceAll("_", " ").split("/");
  const isCity = names.length > 1 && names[0] !== "Etc";
  return new Option(isCity ? `${names.at(-1)} (${names[0]})` : zone, zone);
}

/** @param {number} day 0 is Sunday, as in cron. */
function weekdayName(day) {
  // 1 January 2023 was a Sunday.
  const date = Date.UTC(2023, 0, 1 + day);
  return formatDateTime(date, { dateStyle: undefined, timeStyle: undefined, weekday: "long", timeZone: "UTC" });
}
