// Conversions between a task's schedule and the editor's fields, which offer the usual patterns in place of cron.

/** In the order of the editor's menu. */
export const PATTERNS = ["once", "hourly", "daily", "weekdays", "weekly", "monthly", "cron"];

const AT_ONE_TIME_OF_DAY = /^(\d+) (\d+) (\*|\d+) \* (\*|1-5|[0-7])$/;

/**
 * The fields' values. Each pattern uses only some of them.
 * @typedef {Record<"pattern" | "time" | "weekday" | "monthDay" | "cron" | "runAt" | "timeZone", string>} Values
 */

/**
 * @param {Task} task
 * @returns {Values}
 */
export function valuesOf({ cron, runAt, timeZone }) {
  const values = { pattern: "cron", time: "09:00", weekday: "1", monthDay: "1", cron: cron ?? "", runAt: "", timeZone };
  if (runAt) return { ...values, pattern: "once", runAt: localTime(runAt, timeZone) };
  if (cron === "0 * * * *") return { ...values, pattern: "hourly" };
  const match = AT_ONE_TIME_OF_DAY.exec(values.cron);
  if (!match) return values;

  const [, minute, hour, monthDay, weekday] = match;
  const time = [hour, minute].map((digits) => String(Number(digits)).padStart(2, "0")).join(":");
  if (monthDay !== "*") return weekday === "*" ? { ...values, pattern: "monthly", time, monthDay } : values;
  if (weekday === "*") return { ...values, pattern: "daily", time };
  if (weekday === "1-5") return { ...values, pattern: "weekdays", time };
  // Both 0 and 7 are Sunday.
  return { ...values, pattern: "weekly", time, weekday: String(Number(weekday) % 7) };
}

/**
 * The schedule as the REST API takes it.
 * @param {Values} values
 * @returns {Record<string, string>}
 */
export function scheduleOf({ pattern, time, weekday, monthDay, cron, runAt, timeZone }) {
  if (pattern === "once") return { timeZone, runAt };
  const [hour, minute] = time.split(":").map(Number);
  /** @type {Record<string, string>} */
  const rules = {
    hourly: "0 * * * *",
    daily: `${minute} ${hour} * * *`,
    weekdays: `${minute} ${hour} * * 1-5`,
    weekly: `${minute} ${hour} * * ${weekday}`,
    monthly: `${minute} ${hour} ${monthDay} * *`,
    cron,
  };
  return { timeZone, cron: rules[pattern] };
}

/**
 * A time as a `datetime-local` field wants it: "2030-01-02T09:00".
 * @param {number} moment
 * @param {string} timeZone
 */
function localTime(moment, timeZone) {
  // Swedish writes dates in the ISO order: "2030-01-02 09:00:00".
  const [date, time] = new Date(moment).toLocaleString("sv", { timeZone }).split(" ");
  return `${date}T${time.slice(0, "09:00".length)}`;
}
