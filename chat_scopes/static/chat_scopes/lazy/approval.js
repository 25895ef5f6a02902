// The box that asks the user to approve or deny a tool call.

import { arrange, h, morph } from "../dom.js";
import { explain, formatDateTime, formatList, t } from "../strings.js";
import { formatValue } from "../views/call-row.js";
import { button, ignoreDoubleClick } from "../views/controls.js";
import { createDeferred } from "../views/deferred.js";
import { icon } from "../views/icons.js";
import { styled } from "./stylesheet.js";
import { keepTyped } from "./typed.js";

/** Characters that take no room or change the direction of text: Unicode's Format and Default Ignorable. */
const INVISIBLE_CHARACTER = /\p{Cf}|\p{DI}/gu;

/** Values that are nested deeper than this show as JSON, since each level takes some of the width. */
const MAX_DEPTH = 3;

/** How many of a call's approvers are named. */
const MAX_NAMES = 3;

/** @typedef {[label: string, value: unknown]} Fact */

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {ToolPart} part
 */
export function createApproval(context, conversation, part) {
  const { api } = context;
  const { toolCallId, name, input, html, approvers } = part;
  const schedule = !html && name === "schedule_task" ? scheduleIn(input) : null;
  const subject = part.changes ? "changes" : "tool";
  const question = t(`approval.${schedule ? "schedule" : subject}`, { tool: callName(part) });
  const [values, exact] = callDetails(context, conversation, part);
  const reasonLabel = t("denialReason");
  const reason = h("input", { dir: "auto", placeholder: reasonLabel, "aria-label": reasonLabel });
  const forgetReason = keepTyped(conversation.memory, `reason ${part.jobId}`, reason);
  // After one decision, the next approval's buttons may move under the pointer.
  const denyButton = button("deny", ignoreDoubleClick(deny));
  const approveButton = button("approve", ignoreDoubleClick(approve), "primary");
  const form = h("form", "buttons", reason, h("div", "buttons", denyButton, approveButton));

  function approve() {
    decide({ approved: true });
  }

  function deny() {
    decide({ approved: false, reason: reason.value.trim() || undefined });
  }

  /** @param {{approved: boolean, reason?: string}} decision */
  async function decide(decision) {
    if (await conversation.request("POST", `approvals/${toolCallId}/`, decision)) forgetReason();
  }

  /**
   * Have the server put the schedule in words. If it cannot, show the arguments as they are, and why.
   * @param {Schedule} schedule
   */
  async function drawSchedule({ prompt, query }) {
    /** @param {Fact[]} timing */
    const draw = (timing) => morph(values, [factList([[t("prompt"), prompt], ...timing], 1)]);
    // As many rows as there will be, so that the buttons stay where they are.
    draw([
      [t("schedule"), t("loading")],
      [t("nextRun"), t("loading")],
    ]);
    try {
      const { schedule: words, nextRuns, timeZone } = await api.get(conversation.path(`schedule/?${query}`));
      draw([
        [t("schedule"), words],
        [t("nextRun"), formatDateTime(nextRuns[0], { timeZone, dateStyle: "full" })],
      ]);
    } catch (error) {
      morph(values, [valueView(input, 0), h("small", "error", explain(error))]);
    }
  }

  // Enter in the reason's field.
  form.onsubmit = (event) => {
    event.preventDefault();
    if (reason.value.trim()) deny();
  };
  if (schedule) drawSchedule(schedule);
  const content = approvers
    ? [
        h("p", {}, icon("clock"), waitsFor(part, approvers)),
        values,
        exact,
        withdrawal(() => decide({ approved: false })),
      ]
    : [h("p", {}, icon("alert"), question), values, exact, form];
  const element = h("div", { class: "approval", role: "group", "aria-label": t("approvalNeeded") }, ...content);
  return { element: styled("approval.css", element) };
}

/**
 * @param {ToolPart} part
 * @param {Person[]} approvers
 */
function waitsFor(part, approvers) {
  if (approvers.length === 0) return t("approval.nobody");
  const names = approvers.slice(0, MAX_NAMES).map(({ name }) => name);
  if (approvers.length > MAX_NAMES) names.push(t("anotherApprover"));
  return t("approval.waitsFor", { tool: callName(part), names: formatList(names, "disjunction") });
}

/**
 * All that its author can do about a call that others decide.
 * @param {() => unknown} withdraw
 */
function withdrawal(withdraw) {
  return h("div", "buttons", h("small", {}, t("promptWithdraws")), button("withdraw", ignoreDoubleClick(withdraw)));
}

/** @param {ToolPart} part */
export function callName({ name, label }) {
  return label ?? asLabel(name);
}

/**
 * What a call would do: its card or labelled values, and its exact arguments.
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {ToolPart} part
 */
export function callDetails(context, conversation, part) {
  const { name, input, html } = part;
  const values = h("div", "values", !isEmpty(input) && valueView(input, 0));
  const exact = h(
    "details",
    {},
    h("summary", {}, t("exactArguments"), icon("next")),
    h("code", {}, name),
    h("pre", { tabindex: 0, dir: "ltr" }, escapeInvisible(formatValue(input))),
  );
  if (html) {
    // The labelled values stay until the card can be seen, so that nothing is approved unseen.
    const onShown = () => arrange(values, [card.element]);
    const creating = import("./card.js").then((module) => module.createCard(context, conversation, onShown));
    const card = createDeferred(conversation, creating);
    values.append(card.element);
    card.update?.({ ...part, html: escapeInvisible(html) });
  }
  return [values, exact];
}

/** @typedef {{prompt: unknown, query: URLSearchParams}} Schedule */

/**
 * The arguments of our own `schedule_task`, or null if these are not, as when a host's tool has that name.
 * @param {any} input
 * @returns {Schedule | null}
 */
function scheduleIn(input) {
  const { prompt, cron, run_at: runAt, time_zone: timeZone, ...others } = input ?? {};
  if (!(cron || runAt) || !isEmpty(others)) return null;
  return { prompt, query: new URLSearchParams({ cron: cron ?? "", runAt: runAt ?? "", timeZone: timeZone ?? "" }) };
}

/**
 * @param {unknown} value
 * @param {number} depth
 * @returns {Node}
 */
function valueView(value, depth) {
  if (isEmpty(value)) return h("span", "unset", t("noValue"));
  if (typeof value === "boolean") return h("span", {}, value ? t("yes") : t("no"));
  if (depth < MAX_DEPTH && Array.isArray(value)) {
    return h("ul", {}, ...value.map((item) => h("li", {}, valueView(item, depth + 1))));
  }
  if (depth < MAX_DEPTH && isRecord(value)) {
    const entries = Object.entries(/** @type {object} */ (value));
    return factList(
      entries.map(([key, item]) => [asLabel(key), item]),
      depth + 1,
    );
  }
  return h("bdi", {}, escapeInvisible(formatValue(value)));
}

/**
 * @param {Fact[]} facts
 * @param {number} depth
 */
function factList(facts, depth) {
  const rows = facts.flatMap(([label, value]) => [h("dt", {}, label), h("dd", {}, valueView(value, depth))]);
  return h("dl", {}, ...rows);
}

/**
 * Whether a value is a JSON object. The object that stands for a large integer is written as digits, and is not.
 * @param {unknown} value
 */
function isRecord(value) {
  return typeof value === "object" && JSON.stringify(value).startsWith("{");
}

/** @param {unknown} value */
function isEmpty(value) {
  return ["null", '""', "[]", "{}"].includes(JSON.stringify(value ?? null));
}

/**
 * A name from code as words: `close_ticket` and `closeTicket` give "Close ticket".
 * @param {string} name
 */
function asLabel(name) {
  const spaced = name.replace(/(?<=\p{Ll})\p{Lu}(?=\p{Ll})/gu, (capital) => ` ${capital.toLowerCase()}`);
  return escapeInvisible(spaced.replaceAll("_", " ").replace(/^\p{Ll}/u, (first) => first.toUpperCase()));
}

/**
 * Write invisible characters as escapes, because they could make the arguments read as something else.
 * @param {string} text
 */
function escapeInvisible(text) {
  return text.replace(INVISIBLE_CHARACTER, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
