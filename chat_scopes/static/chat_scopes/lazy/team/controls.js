// What a team adds to an open conversation: the Share button, notes to the members, and who is answering.

import { h, morph } from "../../dom.js";
import { save } from "../../memory.js";
import { isNotFound } from "../../network/api.js";
import { createBackoff } from "../../network/backoff.js";
import { t } from "../../strings.js";
import { icon } from "../../views/icons.js";
import { textOf } from "../../views/message.js";
import { footerOf } from "../footer.js";
import { styled } from "../stylesheet.js";
import { createHandOver } from "./hand-over.js";
import { showSharing } from "./sharing.js";

/** @type {AddOn} */
export function addTo(context, conversation, { composer, headerPlace, scheduleDraw }) {
  const { memory } = conversation;
  const refresh = keepTeamCurrent(context, conversation);
  const handOver = createHandOver(context, conversation, refresh);
  const notices = h("div");
  const footerButtons = h("div", "team-buttons");
  /**
   * What was last drawn, since most frames change none of it.
   * @type {{team?: Team | null, isNote?: boolean}}
   */
  let shown = {};

  /** @param {Team} team */
  function shareButton({ role, shareable, members }) {
    const invites = role === "owner" && shareable;
    if (!invites && members.length < 2) return null;
    const onclick = () => showSharing(context, conversation, refresh);
    return h(
      "button",
      { type: "button", class: "button share", part: "button share", onclick },
      icon("people"),
      h("span", {}, t(invites ? "share" : "members")),
      members.length > 1 && h("small", {}, String(members.length)),
    );
  }

  /**
   * While a person answers, no message goes to the agent, so there is nothing to choose.
   * @param {Team} team
   */
  function noteToggle({ shared, agentPaused }) {
    if (!memory.isNote && (!shared || agentPaused)) return null;
    const attributes = { type: "button", name: "note", class: "button", "aria-pressed": String(!!memory.isNote) };
    return h("button", { ...attributes, onclick: toggleNote }, icon("edit"), t("noteToMembers"));
  }

  function toggleNote() {
    save(memory, { isNote: !memory.isNote });
    scheduleDraw();
    composer.querySelector("textarea")?.focus();
  }

  conversation.subscribe((_state, previous, { type, data: message }) => {
    const isFromOthers = type === "message" && message.author && !message.own && message.position !== null;
    if (!isFromOthers || previous.messages.some(({ id }) => id === message.id)) return;
    context.announce(`${message.author.name}: ${textOf(message)}`);
  });
  composer.before(styled("team/team.css", h("div", "team-notices", notices)));
  footerOf(composer).append(footerButtons);
  if (!conversation.state().conversationId) morph(footerButtons, [handOver.agentLine(null)]);
  return ({ team }) => {
    if (team === shown.team && memory.isNote === shown.isNote) return;
    shown = { team, isNote: memory.isNote };
    composer.classList.toggle("noting", !!memory.isNote);
    if (!team) return;
    morph(headerPlace, [shareButton(team)]);
    morph(notices, [handOver.notice(team), team.role === "reader" && h("p", "notice", t("readOnly"))]);
    morph(footerButtons, [handOver.agentLine(team), noteToggle(team)]);
  };
}

/**
 * Keep the state's `team` current. Frames say only that it has changed, since all members get the same ones.
 * @param {Context} context
 * @param {Conversation} conversation
 * @returns {() => Promise<void>} Loads it now.
 */
function keepTeamCurrent({ api, signal }, conversation) {
  const backoff = createBackoff(signal, refresh);
  let latestRequest = 0;

  async function refresh() {
    if (!conversation.state().conversationId) return;
    latestRequest += 1;
    const request = latestRequest;
    try {
      const detail = await api.get(conversation.path());
      const { results: members } = await api.get(conversation.path("members/"));
      if (request === latestRequest) conversation.dispatch({ type: "set", values: { team: { ...detail, members } } });
      backoff.reset();
    } catch (error) {
      // If the conversation is lost, its socket ends it.
      if (!isNotFound(error)) backoff.tryLater();
    }
  }

  conversation.subscribe((state, previous, { type }) => {
    if (type === "info" || type === "conversation_loaded" || state.conversationId !== previous.conversationId) {
      refresh();
    }
  });
  refresh();
  return refresh;
}
