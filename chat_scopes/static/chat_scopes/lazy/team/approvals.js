// The calls that wait for this user as an approver: listed in the inbox, and in place if they are also a member.

import { arrange, h } from "../../dom.js";
import { readBookmark, scopeKey, writeBookmark } from "../../memory.js";
import { scopeLinkTarget } from "../../routes.js";
import { explain, formatTimeOrDate, t } from "../../strings.js";
import { button, ignoreDoubleClick } from "../../views/controls.js";
import { icon } from "../../views/icons.js";
import { callDetails, callName } from "../approval.js";
import { styled } from "../stylesheet.js";
import { allPages } from "../task-list.js";

/**
 * Fill a place with the requests, and keep it current. It stays empty until there is one.
 * @param {Context} context
 * @param {HTMLElement} place
 * @param {() => void} onFirst Called when it is no longer empty.
 */
export async function showApprovals(context, place, onFirst) {
  const { api, lists, signal } = context;
  /** @type {Map<string, ReturnType<typeof createRequest>>} */
  const views = new Map();
  const list = h("div");
  const problem = h("p", "notice error");
  const section = h("section", "requests", h("h2", {}, t("approvals")), list);
  let latestRequest = 0;

  async function load() {
    latestRequest += 1;
    const request = latestRequest;
    try {
      const waiting = await allPages(api, "approvals/");
      if (request === latestRequest && !signal.aborted) draw(waiting);
      problem.remove();
    } catch (error) {
      // An outage is reported by the list of conversations below.
      if (error.httpStatus === 0) return;
      problem.replaceChildren(`${t("approvals")}: ${explain(error)}`);
      place.append(problem);
    }
  }

  /**
   * New requests go to the end, so that no Approve button moves under the pointer.
   * @param {ApprovalRequest[]} waiting
   */
  function draw(waiting) {
    const ids = waiting.map(idOf);
    for (const [id, view] of views) {
      if (!ids.includes(id)) view.end(t("noLongerWaits"));
    }
    for (const request of waiting.toReversed()) {
      if (views.get(idOf(request))?.isCurrent()) continue;
      const view = createRequest(context, request);
      views.set(idOf(request), view);
      list.append(view.element);
    }
    if (views.size === 0 || section.parentNode) return;
    place.append(styled("team/approvals.css", section));
    onFirst();
  }

  lists.subscribe(load, signal);
  await load();
}

/**
 * The request for another member's call, or nothing unless the user is its approver. Frames withhold the call's values.
 * @param {Context} context
 * @param {ToolPart} part
 */
export async function requestInConversation(context, { jobId }) {
  /** @type {ApprovalRequest[]} */
  const waiting = await allPages(context.api, "approvals/");
  const request = waiting.find(({ call }) => call.jobId === jobId);
  return {
    element: request ? styled("team/approvals.css", h("div", {}, createRequest(context, request).element)) : h("div"),
  };
}

/** @param {ApprovalRequest} request */
function idOf({ conversationId, call, canDecide }) {
  return `${conversationId} ${call.jobId} ${canDecide}`;
}

/**
 * @param {Context} context
 * @param {ApprovalRequest} request
 */
function createRequest(context, request) {
  const { api, lists, announce } = context;
  const { conversationId, kind, scopeId, scopeTitle, scopeUrl, requestedBy, requestedAt, canDecide, call } = request;
  const reasonKey = `${scopeKey(context, kind, scopeId)} reason ${call.jobId}`;
  const title = t("asksForApproval", { ...requestedBy, tool: callName(call) });
  const href = scopeLinkTarget({ url: scopeUrl });
  const scopeName = h("bdi", {}, scopeTitle);
  const heading = h(
    "div",
    {},
    h("h3", {}, title),
    h("small", {}, href ? h("a", { href }, scopeName) : scopeName, " · ", h("time", {}, formatTimeOrDate(requestedAt))),
  );
  const label = t("decisionReason");
  const reason = h("input", { value: readBookmark(reasonKey), dir: "auto", placeholder: label, "aria-label": label });
  const problem = h("small", { class: "error", role: "alert" });
  const decisions = h("div", "buttons", decisionButton("deny", false), decisionButton("approve", true));
  const buttons = h("div", "buttons", reason, decisions);
  const element = h("div", { class: "approval referred", role: "group", "aria-label": title, tabindex: -1 });
  /** @type {"waits" | "deciding" | "decided" | "gone"} */
  let stage = "waits";

  /** @param {Problem} error */
  function showError(error) {
    problem.replaceChildren(explain(error));
  }

  /**
   * @param {string} key
   * @param {boolean} approved
   */
  function decisionButton(key, approved) {
    const onclick = ignoreDoubleClick(() => decide(approved));
    return button(key, onclick, approved ? "primary" : "");
  }

  /** @param {boolean} approved */
  async function decide(approved) {
    if (stage !== "waits") return;
    stage = "deciding";
    problem.replaceChildren();
    try {
      const path = `conversations/${conversationId}/approvals/${encodeURIComponent(call.toolCallId)}/`;
      await api.request("POST", path, { approved, reason: reason.value.trim() || undefined });
      conclude(t(approved ? "state.approved" : "state.denied"), approved ? "check" : "close");
    } catch (error) {
      // A conflict's sentence says either who was first, or that the call cannot be run just now.
      const isOver = error.status === "conflict" && !(await stillWaits());
      stage = "waits";
      if (isOver) conclude(explain(error), "alert");
      else showError(error);
    }
    lists.report();
  }

  async function stillWaits() {
    const waiting = await allPages(api, "approvals/").catch(() => [request]);
    return waiting.map(idOf).includes(idOf(request));
  }

  /**
   * @param {string} outcome
   * @param {import("../../views/icons.js").IconName} iconName
   */
  function conclude(outcome, iconName) {
    stage = "decided";
    element.focus({ preventScroll: true });
    showOutcome(outcome, iconName);
    announce(outcome);
  }

  /**
   * Another approver has decided it, or its author has withdrawn it. The requests below stay where they are.
   * @param {string} outcome
   */
  function end(outcome) {
    if (stage !== "waits") return;
    stage = "gone";
    if (element.nextSibling) element.style.minHeight = `${element.offsetHeight}px`;
    showOutcome(outcome, "clock");
  }

  /**
   * @param {string} outcome
   * @param {import("../../views/icons.js").IconName} iconName
   */
  function showOutcome(outcome, iconName) {
    writeBookmark(reasonKey, null);
    element.classList.add("ended");
    arrange(element, [element.querySelector("link"), heading, h("div", "note", icon(iconName), outcome)]);
  }

  // A card's buttons may report an error or send a prompt, and here there is no conversation to send one to.
  const standIn = /** @type {Conversation} */ (/** @type {unknown} */ ({ showError, send: () => false }));
  const body = canDecide
    ? [...callDetails(context, standIn, call), problem, buttons]
    : [h("div", "note", t("cannotDecide"))];
  reason.oninput = () => writeBookmark(reasonKey, reason.value || null);
  element.append(heading, ...body);
  return { element: styled("approval.css", element), end, isCurrent: () => stage !== "gone" };
}
