import { nextQuery } from "../api.js";
import { arrange, h } from "../dom.js";
import { isFinished } from "../reducer.js";
import { briefly, explain, t } from "../strings.js";
import { button } from "./controls.js";
import { createRow } from "./tool.js";

const REFRESH_MS = 300;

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
      const work = { ...job, ...(!isFinished(job) && live.get(job.jobId)), name: tool ? job.name : t(`job.${job.type}`) };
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
        if (!held || isFinished(job) || !isFinished(held.job)) rows.set(job.jobId, { job, row: held?.row ?? createRow() });
      }
      rows = new Map([...rows].sort(([, a], [, b]) => b.job.startedAt - a.job.startedAt));
      note.textContent = rows.size ? "" : t("nothingYet");
    } catch (error) {
      note.textContent = explain(/** @type {Problem} */ (error));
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
