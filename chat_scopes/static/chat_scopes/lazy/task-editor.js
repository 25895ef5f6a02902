import { isMissing } from "../network/api.js";
import { h, morph } from "../dom.js";
import { addressOf } from "../routes.js";
import { explain, t, when } from "../strings.js";
import { button } from "../views/controls.js";

const POLL_MS = 3000;

/** @param {Task} task */
const badge = ({ paused, nextRuns }) =>
  h("span", "badge", t(paused ? "paused" : nextRuns.length ? "active" : "finished"));

/** @param {Context} context @param {Conversation} conversation */
export async function showTasks({ api, base, dialog }, conversation) {
  const body = h("div", "stack results", h("p", "", t("loading")));
  dialog.show("tasks", body);
  try {
    const { results } = await api.get(conversation.path("tasks/"));
    const item = (/** @type {Task} */ task) =>
      h(
        "li",
        "",
        h(
          "a",
          { href: addressOf(base, { taskId: task.id }) },
          h("bdi", "", task.prompt),
          h("small", "", task.schedule),
          badge(task),
        ),
      );
    morph(body, [results.length ? h("ul", "", ...results.map(item)) : h("p", "", t("noTasks"))]);
  } catch (error) {
    morph(body, [h("p", "", explain(error))]);
    conversation.report(error);
  }
}

/** @param {Context} context @param {Task} task @param {() => void} onGone */
export function taskEditor({ api, base, dialog, go, signal }, task, onGone) {
  const path = `tasks/${task.id}/`;
  const { conversationId } = task;
  /** @type {{status: string, createdAt: number}[]} */
  let runs = [];
  let latest = 0;
  const overview = h("div", "stack");
  const history = h("div", "runs");
  const outcome = h("p", { role: "status" });

  const repeat = h("select", "", new Option(t("repeating"), "cron"), new Option(t("once"), "runAt"));
  const fields = {
    prompt: h("textarea", { required: true, dir: "auto" }),
    cron: h("input", { dir: "ltr", spellcheck: "false", autocapitalize: "off" }),
    runAt: h("input", { type: "datetime-local" }),
    timeZone: h("input", { required: true, dir: "ltr", list: "zones" }),
  };
  /** @param {keyof typeof fields} name */
  const labelled = (name) => h("label", "", t(name), fields[name]);
  const cron = h("div", "wide", labelled("cron"), h("small", "", t("cronHint")));
  const runAt = h("div", "wide", labelled("runAt"));
  const form = h(
    "form",
    "card",
    h("div", "wide", labelled("prompt")),
    h("label", "", t("schedule"), repeat),
    labelled("timeZone"),
    cron,
    runAt,
    h("datalist", { id: "zones" }, ...Intl.supportedValuesOf("timeZone").map((value) => h("option", { value }))),
    h("div", "buttons wide", outcome, h("button", "button primary", t("save"))),
  );

  // Swedish dates have the ISO order that the field wants.
  const localRunAt = () =>
    task.runAt
      ? new Date(task.runAt).toLocaleString("sv", { timeZone: task.timeZone }).slice(0, 16).replace(" ", "T")
      : "";

  function showSchedule() {
    cron.hidden = fields.runAt.required = repeat.value !== "cron";
    runAt.hidden = fields.cron.required = !cron.hidden;
  }

  function fill() {
    for (const [name, field] of Object.entries(fields)) field.value = /** @type {any} */ (task)[name] ?? "";
    fields.runAt.value = localRunAt();
    repeat.value = task.cron ? "cron" : "runAt";
    showSchedule();
  }

  function draw() {
    const { paused, timeZone } = task;
    const remove = async () => {
      await api.call("DELETE", path);
      if (!signal.aborted) go({ conversationId });
    };
    morph(overview, [
      h("h3", "", task.schedule, badge(task)),
      h(
        "div",
        "buttons",
        h(
          "button",
          { class: "button", onclick: () => change("PATCH", "", { paused: !paused }) },
          t(paused ? "resume" : "pause"),
        ),
        button("runNow", () => change("POST", "run/", {})),
        h("a", { class: "button", href: addressOf(base, { conversationId }) }, t("openConversation")),
        button("delete", () => dialog.ask("delete", h("p", "", t("deleteTaskWarning")), remove), "error"),
      ),
      task.pauseReason && h("p", "notice", task.pauseReason),
    ]);
    /** @param {string} key @param {Node[]} items */
    const section = (key, items) =>
      h("section", key, h("h3", "", t(key)), items.length ? h("ul", "", ...items) : h("p", "note", t("noRuns")));
    morph(history, [
      section("nextRuns", task.nextRuns.map((time) => h("li", "", when(time, { timeZone, dateStyle: "full" })))),
      section(
        "pastRuns",
        runs.map((run) => h("li", "", when(run.createdAt, { timeZone }), h("span", "badge", t(`state.${run.status}`)))),
      ),
    ]);
  }

  async function refresh() {
    const mine = ++latest;
    try {
      const [fresh, { results }] = await Promise.all([api.get(path), api.get(`${path}runs/`)]);
      if (mine !== latest) return;
      [task, runs] = [fresh, results];
      draw();
    } catch (error) {
      if (isMissing(error) && !signal.aborted) onGone();
    }
  }

  /** @param {string} method @param {string} rest @param {object} body */
  async function change(method, rest, body) {
    const failure = await api.call(method, path + rest, body).then(() => null, (error) => error);
    for (const [name, field] of Object.entries(fields)) {
      const wrong = name === failure?.field;
      field.ariaInvalid = `${wrong}`;
      if (wrong) field.focus();
    }
    outcome.className = failure ? "error" : "";
    outcome.textContent = failure ? explain(failure) : "";
    await refresh();
    return !failure;
  }

  form.onsubmit = async (event) => {
    event.preventDefault();
    const { prompt, timeZone } = fields;
    const kind = repeat.value === "cron" ? "cron" : "runAt";
    const { value } = fields[kind];
    // A time that has passed would be refused, so it is sent only if it was changed.
    const unchanged = kind === "runAt" && value === localRunAt() && timeZone.value === task.timeZone;
    const body = { prompt: prompt.value, timeZone: timeZone.value, ...(!unchanged && { [kind]: value }) };
    if (await change("PATCH", "", body)) outcome.textContent = t("saved");
  };
  repeat.onchange = showSchedule;
  const poll = setInterval(() => document.hidden || refresh(), POLL_MS);
  signal.addEventListener("abort", () => clearInterval(poll));
  fill();
  draw();
  refresh();
  return h("div", "scroller", h("div", "column task", overview, form, history));
}
