import { nextQuery } from "../network/api.js";
import { arrange, h, morph } from "../dom.js";
import { isFinished } from "../conversation/reducer.js";
import { linkTarget } from "../routes.js";
import { briefly, explain, t } from "../strings.js";
import { button, deliberate, icon } from "./controls.js";

const REFRESH_MS = 300;
/** @type {Record<string, string>} */
const ICONS = { running: "spinner", done: "check", approved: "check", awaiting_approval: "clock", denied: "close" };

/** @param {unknown} value */
const format = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** Invisible and direction-changing characters could make arguments read as something else. @param {string} text */
const reveal = (text) => text.replace(/\p{Cf}|\p{DI}/gu, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);

/** @param {string} key @param {unknown} value */
const block = (key, value) =>
  (value ?? null) === null ? [] : [h("small", "", t(key)), h("pre", { tabindex: 0, dir: "ltr" }, format(value))];

/** A compact row that opens to a call's input and output. */
function createRow() {
  const summary = h("summary");
  const details = h("div", "details");
  const element = h("details", "row", summary, details);
  /** @type {() => Child[]} */
  let contents;
  element.ontoggle = () => morph(details, element.open ? contents() : []);

  /** @param {Work} work @param {string} [aside] @param {Child} [extra] */
  return (work, aside, extra) => {
    const decided = work.state === "awaiting_approval" && typeof work.approved === "boolean";
    const state = decided ? (work.approved ? "approved" : "denied") : work.state;
    const facts = [
      t(`state.${work.failure ?? state}`),
      work.attempts > 1 && t("attempts", { count: work.attempts }),
      aside,
    ];
    element.dataset.state = state;
    morph(summary, [
      icon(ICONS[state] ?? "alert"),
      h("bdi", "", work.name),
      h("small", "", facts.filter(Boolean).join(" · ")),
      icon("next"),
    ]);
    contents = () => [
      extra,
      ...block("input", work.input),
      ...block("output", work.output),
      work.truncated && h("small", "", t("truncated")),
    ];
    if (element.open) morph(details, contents());
    return element;
  };
}

/**
 * A tool call in an answer: a row, or a card while it waits for a decision.
 * @param {Context} context @param {Conversation} conversation
 */
export function createTool({ api, base }, conversation) {
  const element = h("div", "tool");
  const row = createRow();
  const card = h("div", { class: "approval", role: "group", "aria-label": t("approvalNeeded") });
  /** @type {ToolPart} */
  let shown;

  return {
    /** @param {ToolPart} part */
    update(part) {
      if (part === shown) return element;
      shown = part;
      if (part.state === "awaiting_approval" && typeof part.approved !== "boolean") {
        const path = conversation.path(`approvals/${part.toolCallId}/`);
        const decide = (/** @type {boolean} */ approved) =>
          deliberate(() => api.call("POST", path, { approved }).catch(conversation.report));
        morph(card, [
          h("p", "", icon("alert"), t("approvalNeeded"), h("code", "", part.name)),
          h("pre", { tabindex: 0, dir: "ltr" }, reveal(format(part.input))),
          h("div", "buttons", button("deny", decide(false)), button("approve", decide(true), "primary")),
        ]);
        arrange(element, [card]);
      } else {
        const href = linkTarget(base, part.output?.link);
        arrange(element, [
          row(part),
          href?.startsWith(`${base}tasks/`) && h("a", { class: "button", href }, icon("clock"), t("openTask")),
        ]);
      }
      return element;
    },
  };
}

/** Every model request and tool call, newest first. @param {Context} context @param {Conversation} conversation */
export function showActivity({ api, dialog }, conversation) {
  /** @type {Map<string, {job: Job, row: ReturnType<typeof createRow>}>} */
  let rows = new Map();
  /** @type {string | null} */
  let next = null;
  let timer = 0;
  const list = h("div", "activity");
  const note = h("p", "note", t("loading"));
  const earlier = button("loadEarlier", () => load(next ?? ""));
  const body = h("div", "stack", note);
  const signal = dialog.show("activity", body);

  function draw() {
    const parts = conversation.state().messages.flatMap((message) => message.parts);
    const live = new Map(parts.flatMap((part) => (part.type === "tool" ? [[part.jobId, part]] : [])));
    const shown = [...rows.values()].map(({ job, row }) => {
      const tool = job.type === "tool";
      const tokens = t("tokens", { input: job.inputTokens ?? 0, output: job.outputTokens ?? 0 });
      const work = {
        ...job,
        ...(!isFinished(job) && live.get(job.jobId)),
        name: tool ? job.name : t(`job.${job.type}`),
      };
      return row(work, briefly(job.startedAt), !tool && h("small", "", job.name ? `${job.name} · ${tokens}` : tokens));
    });
    arrange(list, shown);
    arrange(body, [list, !!note.textContent && note, !!next && earlier]);
  }

  async function load(query = "") {
    const { epoch } = conversation.state();
    try {
      const page = await api.get(conversation.path(`activity/${query}`));
      if (epoch !== conversation.state().epoch || (query && query !== next)) return;
      /** @type {Job[]} */
      const jobs = page.results;
      // A newest page that does not reach the rows held would leave a gap above them.
      if (!query && !jobs.some(({ jobId }) => rows.has(jobId))) rows.clear();
      if (query || !rows.size) next = nextQuery(page);
      for (const job of jobs) {
        const held = rows.get(job.jobId);
        if (!held || isFinished(job) || !isFinished(held.job))
          rows.set(job.jobId, { job, row: held?.row ?? createRow() });
      }
      rows = new Map([...rows].sort(([, a], [, b]) => b.job.startedAt - a.job.startedAt));
      note.textContent = rows.size ? "" : t("nothingYet");
    } catch (error) {
      note.textContent = explain(error);
      conversation.report(error);
    }
    draw();
  }

  /** @param {State} _ @param {State} __ @param {Action} action */
  function follow(_, __, { type, timestamp }) {
    if (!timestamp || type === "stream") return;
    draw();
    timer ||= setTimeout(() => {
      timer = 0;
      if (!signal.aborted) load();
    }, REFRESH_MS);
  }

  conversation.listeners.add(follow);
  signal.addEventListener("abort", () => conversation.listeners.delete(follow));
  load();
}
