// Handing a conversation to a person and back: what its members see of that, and can do about it.

import { h } from "../../dom.js";
import { t } from "../../strings.js";
import { button, ignoreDoubleClick } from "../../views/controls.js";
import { icon } from "../../views/icons.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {() => Promise<void>} refresh Loads the state's `team` again.
 */
export function createHandOver({ api, announce, lists, signal }, conversation, refresh) {
  const { kinds, user } = api.session();
  const hasPeople = kinds.some(({ kind, handOver }) => kind === conversation.memory.kind && handOver);

  /**
   * @param {string} key
   * @param {boolean} paused
   */
  function pauseButton(key, paused) {
    async function setPaused() {
      conversation.dismissNotice();
      await api.request("PUT", conversation.path("agent/"), { paused }).catch(conversation.showError);
      await refresh();
    }
    return button(key, ignoreDoubleClick(setPaused));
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
    if (!team.agentPaused) return null;
    return h(
      "p",
      "notice",
      icon(team.takenBy ? "people" : "clock"),
      h("span", {}, whoAnswers(team)),
      team.role !== "reader" && pauseButton("backToAgent", false),
    );
  }

  /**
   * Under the composer, while the agent answers.
   * @param {Team} team
   */
  function askButton({ agentPaused }) {
    if (!hasPeople || agentPaused) return null;
    const control = pauseButton("askForPerson", true);
    control.prepend(icon("people"));
    return control;
  }

  conversation.subscribe(({ team }, { team: before }) => {
    if (!team || !before || team === before || whoAnswers(team) === whoAnswers(before) || signal.aborted) return;
    announce(whoAnswers(team));
    lists.report();
  });
  return { notice, askButton };
}
