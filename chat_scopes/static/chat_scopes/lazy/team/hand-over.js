// Handing a conversation to a person and back: what its members see of that, and can do about it.

import { h } from "../../dom.js";
import { t } from "../../strings.js";
import { button, ignoreDoubleClick } from "../../views/controls.js";
import { icon } from "../../views/icons.js";
import { keepTypedInDialog } from "../typed.js";

/** As the server's limit. */
const MAX_REASON_CHARACTERS = 2000;

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {() => Promise<void>} refresh Loads the state's `team` again.
 */
export function createHandOver(context, conversation, refresh) {
  const { api, announce, dialog, lists } = context;
  const { kinds, user } = api.session();
  const hasPeople = kinds.some(({ kind, handOver }) => kind === conversation.memory.kind && handOver);

  /** @param {{paused: boolean, reason?: string}} body */
  async function change(body) {
    conversation.dismissNotice();
    try {
      await api.request("PUT", conversation.path("agent/"), body);
    } finally {
      await refresh();
    }
  }

  /**
   * @param {string} key
   * @param {boolean} paused
   */
  function changeButton(key, paused) {
    const onclick = ignoreDoubleClick(() => change({ paused }).catch(conversation.showError));
    return button(key, onclick, paused ? "primary" : "");
  }

  function askForPerson() {
    const label = t("handOverReason");
    const field = h("input", {
      maxlength: MAX_REASON_CHARACTERS,
      dir: "auto",
      placeholder: label,
      "aria-label": label,
    });
    const content = h("div", "stack", h("p", {}, t("whatAskingMeans")), field);
    const ask = () => change({ paused: true, reason: field.value.trim() || undefined });
    const showing = dialog.showForm("askForPerson", content, h("button", "button primary", t("askForPerson")), ask);
    keepTypedInDialog(context, conversation.memory, "handOverReason", field, showing);
    field.focus();
  }

  /** @param {Team} team */
  function whoAnswers({ agentPaused, takenBy }) {
    if (!agentPaused) return t("answering.agent");
    if (!takenBy) return t("answering.nobody");
    return takenBy.id === user ? t("answering.you") : t("answering.person", { ...takenBy });
  }

  /**
   * Above the composer, while the agent is paused.
   * @param {Team} team
   */
  function notice(team) {
    const { agentPaused, takenBy, canTake, handOver, role } = team;
    if (!agentPaused) return null;
    const reason = (canTake || takenBy?.id === user) && handOver?.reason;
    return h(
      "p",
      "notice",
      icon(takenBy ? "people" : "clock"),
      h("span", {}, whoAnswers(team), reason && h("small", { dir: "auto" }, reason)),
      role !== "reader" && changeButton("backToAgent", false),
      canTake && changeButton("takeOver", true),
    );
  }

  /**
   * Under the composer, while the agent answers.
   * @param {Team | null} team Null in a new chat, which has nothing to hand over yet.
   */
  function agentLine(team) {
    if (!hasPeople || team?.agentPaused) return null;
    return h("span", "agent-line", t("answering.agent"), team && button("askForPerson", askForPerson));
  }

  conversation.subscribe(({ team }, { team: before }) => {
    if (!team || !before || team === before || whoAnswers(team) === whoAnswers(before)) return;
    announce(whoAnswers(team));
    lists.report();
  });
  return { notice, agentLine };
}
