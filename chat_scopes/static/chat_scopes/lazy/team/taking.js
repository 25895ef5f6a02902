// The dialog in which someone who is no member yet takes over a conversation that waits for a person.

import { h } from "../../dom.js";
import { t } from "../../strings.js";

/**
 * @param {Context} context
 * @param {InboxEntry} entry
 */
export function offerToTake({ api, dialog, go, lists }, { conversationId, kind, scopeId, scopeTitle, handOver }) {
  async function take() {
    try {
      await api.request("PUT", `conversations/${conversationId}/agent/`, { paused: true });
    } catch (error) {
      throw error.httpStatus === 404 ? new Error(t("noLongerWaits")) : error;
    } finally {
      lists.report();
    }
    if (content.isConnected) go({ kind, scopeId: String(scopeId), conversationId });
  }

  const content = h(
    "div",
    "stack",
    h("h3", { dir: "auto" }, scopeTitle),
    handOver && h("p", { dir: "auto" }, t("asksForPerson", { ...handOver.requestedBy })),
    handOver?.reason && h("p", { class: "notice", dir: "auto" }, handOver.reason),
    h("p", "note", t("whatTakingMeans")),
  );
  dialog.showForm("takeOver", content, h("button", "button primary", t("takeOver")), take);
}
