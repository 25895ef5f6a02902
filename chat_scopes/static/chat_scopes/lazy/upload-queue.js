// The files that are on their way into a draft. They go one at a time, which keeps their order, and go on when the
// user opens another chat.

import { allMemories } from "../memory.js";
import { explain, t } from "../strings.js";
import { upload } from "./upload.js";

/**
 * @typedef {object} Upload
 * @property {number} key
 * @property {File} file
 * @property {number} progress From 0 to 1.
 * @property {AbortController} cancel
 * @property {FileInfo} [stored] The server has it, and the draft does not yet.
 * @property {Problem} [problem] Why it failed.
 */

/** @typedef {ReturnType<typeof createQueue>} Queue */

/**
 * Each conversation's queues, by their draft's key. They go when the tab forgets the conversation.
 * @type {WeakMap<Memory, Map<string, Queue>>}
 */
const queues = new WeakMap();
let lastKey = 0;

/**
 * A draft's queue, which may be left from when its conversation was last open.
 * @param {Context} context
 * @param {Memory} memory
 * @param {Draft} draft
 * @param {() => void} onChange
 */
export function queueOf(context, memory, draft, onChange) {
  const byDraft = queues.get(memory) ?? new Map();
  const queue = byDraft.get(draft.key) ?? createQueue(context, memory);
  queues.set(memory, byDraft.set(draft.key, queue));
  queue.show(draft, onChange);
  return /** @type {Queue} */ (queue);
}

/**
 * A sentence that names the file and the cause. The server's refusals of a file's content already do both.
 * @param {File} file
 * @param {Problem & {field?: string}} problem
 */
export function whyRefused({ name }, problem) {
  const cause = explain(problem);
  return problem.field === "file" && cause.includes(name) ? cause : t("fileRefused", { name, cause });
}

/**
 * @param {Context} context
 * @param {Memory} memory
 */
function createQueue(context, memory) {
  /** @type {Upload[]} */
  let uploads = [];
  let isWorking = false;
  /** @type {{draft: Draft, onChange: () => void}} */
  let view;

  const isRemembered = () => allMemories().includes(memory);
  const underWay = () => uploads.filter(({ problem }) => !problem);
  const failed = () => uploads.filter(({ problem }) => problem);

  /** Those that a reload would lose: all but the ones that were refused. */
  const wanted = () => uploads.filter(({ problem }) => !problem || problem.isOutage);

  /**
   * @param {Draft} draft
   * @param {() => void} onChange
   */
  function show(draft, onChange) {
    view = { draft, onChange };
  }

  /** @param {File[]} files */
  function add(files) {
    const count = context.api.session().maxFilesPerMessage;
    for (const file of files) {
      /** @type {Upload} */
      const entry = { key: ++lastKey, file, progress: 0, cancel: new AbortController() };
      if (view.draft.files().length + wanted().length >= count) fail(entry, { message: t("tooManyFiles", { count }) });
      uploads.push(entry);
    }
    work();
  }

  /** @param {Upload[]} entries */
  function remove(entries) {
    for (const { cancel } of entries) cancel.abort();
    uploads = uploads.filter((entry) => !entries.includes(entry));
    view.onChange();
  }

  /** Send again those that failed because the server was not reached. */
  function retry() {
    for (const entry of failed()) {
      if (entry.problem?.isOutage) Object.assign(entry, { problem: undefined, progress: 0 });
    }
    work();
  }

  async function work() {
    view.onChange();
    if (isWorking) return;
    isWorking = true;
    let entry;
    while (isRemembered() && (entry = underWay().find(({ stored }) => !stored))) {
      await send(entry);
      handOver();
      view.onChange();
    }
    isWorking = false;
  }

  /** @param {Upload} entry */
  async function send(entry) {
    const { signal } = entry.cancel;
    /** @param {number} fraction */
    function onProgress(fraction) {
      entry.progress = fraction;
      view.onChange();
    }
    try {
      entry.stored = await upload(context, memory, entry.file, { signal, onProgress });
      context.announce(t("fileAttached", { name: entry.file.name }));
    } catch (error) {
      if (!signal.aborted) fail(entry, error);
    }
  }

  /**
   * @param {Upload} entry
   * @param {Problem} problem
   */
  function fail(entry, problem) {
    entry.problem = problem;
    context.announce(whyRefused(entry.file, problem));
  }

  /** Move what is stored into the draft. */
  function handOver() {
    const arrived = uploads.flatMap(({ stored }) => stored ?? []);
    if (arrived.length === 0 || !isRemembered()) return;
    uploads = uploads.filter(({ stored }) => !stored);
    view.draft.setFiles([...view.draft.files(), ...arrived]);
  }

  // `sendsWhenDone` says that Send was pressed before the uploads had ended.
  const queue = { sendsWhenDone: false, show, add, remove, retry, underWay, failed, wanted };
  return queue;
}

addEventListener("beforeunload", (event) => {
  const all = allMemories().flatMap((memory) => [...(queues.get(memory)?.values() ?? [])]);
  if (all.some((queue) => queue.wanted().length > 0)) event.preventDefault();
});
