// The dialog that lists a conversation's jobs (model requests and tool calls), newest first, and keeps up with them.

import { isFinished } from "../conversation/state.js";
import { arrange, h } from "../dom.js";
import { nextQuery } from "../network/api.js";
import { explain, formatTimeOrDate, t } from "../strings.js";
import { createCallRow } from "../views/call-row.js";
import { button } from "../views/controls.js";
import { styled } from "./stylesheet.js";

/** The frames that arrive within this time share one request. */
const REFRESH_DELAY_MS = 300;

/**
 * @typedef {object} Entry
 * @property {Job} job
 * @property {ReturnType<typeof createCallRow>} row
 */

/**
 * @param {Context} context
 * @param {Conversation} conversation
 */
export function showActivity({ api, dialog }, conversation) {
  /**
   * By job id.
   * @type {Map<string, Entry>}
   */
  const entries = new Map();
  /**
   * The query string of the next page of older jobs.
   * @type {string | null}
   */
  let earlierPage = null;
  let refreshTimer = 0;

  const list = h("div", "activity");
  const note = h("p", "note", t("loading"));
  const earlierButton = button("loadEarlier", () => load(earlierPage ?? ""));
  const body = h("div", "stack", note);
  const signal = dialog.show("activity", styled("activity.css", h("div", "stack", body)));

  /** @param {string} query The query string of an earlier page, or "" for the newest. */
  async function load(query = "") {
    const { epoch } = conversation.state();
    try {
      const page = await api.get(conversation.path(`activity/${query}`));
      const isStale = epoch !== conversation.state().epoch || (query && query !== earlierPage);
      if (isStale) return;
      addPage(page, { isNewest: !query });
      note.textContent = entries.size > 0 ? "" : t("nothingYet");
    } catch (error) {
      note.textContent = explain(error);
      conversation.showError(error);
    }
    draw();
  }

  /**
   * @param {{results: Job[], next: string | null}} page
   * @param {{isNewest: boolean}} options
   */
  function addPage(page, { isNewest }) {
    // If the newest page does not reach the jobs that we hold, others may lie between them. Start again from it.
    const startsAgain = isNewest && !page.results.some((job) => entries.has(job.jobId));
    if (startsAgain) entries.clear();
    if (startsAgain || !isNewest) earlierPage = nextQuery(page);

    for (const job of page.results) {
      const held = entries.get(job.jobId);
      // A late response must not make a finished job run again.
      if (held && isFinished(held.job) && !isFinished(job)) continue;
      entries.set(job.jobId, { job, row: held?.row ?? createCallRow() });
    }
  }

  function draw() {
    const toolParts = toolPartsByJob(conversation.state());
    const newestFirst = [...entries.values()].sort((a, b) => b.job.startedAt - a.job.startedAt);
    for (const entry of newestFirst) drawEntry(entry, toolParts.get(entry.job.jobId));
    const rows = newestFirst.map((entry) => entry.row.element);
    // After the oldest page the button goes, and its focus moves to the row that was above it.
    if (!earlierPage && earlierButton.matches(":focus")) list.lastElementChild?.querySelector("summary")?.focus();
    arrange(list, rows);
    arrange(body, [list, note.textContent && note, earlierPage && earlierButton]);
  }

  function scheduleRefresh() {
    if (refreshTimer) return;
    refreshTimer = setTimeout(() => {
      refreshTimer = 0;
      if (!signal.aborted) load();
    }, REFRESH_DELAY_MS);
  }

  const unsubscribe = conversation.subscribe((_state, _previous, action) => {
    // Only the server's frames have a timestamp. Any of them but more text may mean that a job has changed.
    if (!action.timestamp || action.type === "stream") return;
    draw();
    scheduleRefresh();
  });
  signal.addEventListener("abort", unsubscribe);
  load();
}

/** @param {State} state */
function toolPartsByJob({ messages }) {
  const toolParts = messages.flatMap((message) => message.parts).filter((part) => part.type === "tool");
  return new Map(toolParts.map((part) => [part.jobId, part]));
}

/**
 * @param {Entry} entry
 * @param {ToolPart | undefined} toolPart The same call in the transcript. While it runs, that copy is the newer.
 */
function drawEntry({ job, row }, toolPart) {
  const time = formatTimeOrDate(job.startedAt);
  if (job.type === "tool") {
    const call = isFinished(job) ? job : { ...job, ...toolPart, name: job.name };
    row.update(call, { time });
  } else {
    // The row is named for the purpose of the request. The job's own name is that of the model.
    const tokens = t("tokens", { input: job.inputTokens ?? 0, output: job.outputTokens ?? 0 });
    const description = job.name ? `${job.name} · ${tokens}` : tokens;
    row.update({ ...job, name: t(`job.${job.type}`) }, { time, description });
  }
}
