// The dialog that lists a conversation's members. Its owner invites and removes them there, and the others can leave.

import { h, morph } from "../../dom.js";
import { scopePath } from "../../routes.js";
import { explain, t } from "../../strings.js";
import { button, iconButton, ignoreDoubleClick } from "../../views/controls.js";
import { createSearchList } from "../../views/search-list.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {() => Promise<void>} refresh Loads the state's `team` again.
 */
export function showSharing(context, conversation, refresh) {
  const { api, dialog, lists } = context;
  const { kind, scopeId } = conversation.memory;
  const team = () => /** @type {Team} */ (conversation.state().team);
  const isOwner = team().role === "owner";
  const invites = isOwner && team().shareable;

  const problem = h("p", { class: "error", role: "alert" });
  const memberList = h("ul", { "aria-label": t("members") });
  const invitedRole = roleSelect(t("inviteAs"));
  const candidates = createSearchList(context, {
    label: t("searchPeople"),
    path: () => `${scopePath(kind, scopeId)}people/`,
    link: candidateRow,
  });
  const body = h(
    "div",
    "stack sharing",
    h("p", "note", t("whatMembersSee")),
    invites && h("div", "bar", h("h3", {}, t("invitePeople")), invitedRole),
    invites && candidates.element,
    problem,
    invites && h("h3", {}, t("members")),
    memberList,
    !isOwner && h("div", "buttons", button("leave", confirmLeave, "error")),
  );

  /** @param {string} id */
  function memberPath(id) {
    return conversation.path(`members/${encodeURIComponent(id)}/`);
  }

  /**
   * @param {Person} person
   * @param {string | null} role Null removes them.
   */
  async function setRole({ id, name }, role) {
    problem.replaceChildren();
    try {
      await (role ? api.request("PUT", memberPath(id), { role }) : api.request("DELETE", memberPath(id)));
    } catch (error) {
      problem.replaceChildren(error.httpStatus === 404 && role ? t("cannotInvite", { name }) : explain(error));
    }
    await refresh();
    draw(); // After a failure the state is the same, and the role's field must go back.
  }

  /** @param {Person} person */
  function candidateRow(person) {
    const isMember = team().members.some(({ id }) => id === person.id);
    const add = () => !isMember && setRole(person, invitedRole.value);
    const control = button("add", ignoreDoubleClick(add));
    control.textContent = t(isMember ? "added" : "add");
    control.ariaLabel = isMember ? null : t("addPerson", { ...person });
    control.ariaDisabled = isMember ? "true" : null;
    return personRow(person, person.name, control);
  }

  /** @param {Member} member */
  function memberRow(member) {
    const { id, name, role } = member;
    const shownName = id === api.session().user ? t("nameOfSelf", { name }) : name;
    if (!isOwner || role === "owner") return personRow(member, shownName, h("small", {}, t(`role.${role}`)));

    const select = roleSelect(t("roleOf", { name }));
    select.onchange = () => setRole(member, select.value);
    const remove = iconButton(
      "remove",
      "close",
      ignoreDoubleClick(() => setRole(member, null)),
    );
    remove.ariaLabel = t("removeFile", { name });
    return personRow(member, shownName, select, remove);
  }

  function draw() {
    const { members } = team();
    morph(
      memberList,
      members.map((member) => h("li", {}, memberRow(member))),
    );
    // `morph` copies attributes, and a field's value is none.
    for (const [index, { role }] of members.entries()) {
      const select = memberList.children[index].querySelector("select");
      if (select) select.value = role;
    }
    candidates.draw();
  }

  function confirmLeave() {
    dialog.confirm("leave", t("leaveWarning"), leave);
  }

  async function leave() {
    const address = location.href;
    await api.request("DELETE", memberPath(api.session().user));
    lists.report();
    // The socket may report the removal before the response does, which aborts the signal too.
    if ((context.signal.aborted && !conversation.state().ended) || address !== location.href) return;
    conversation.dispatch({ type: "end", why: "denied" });
    context.go(context.isFullPage ? {} : { kind, scopeId, conversationId: null });
  }

  const signal = dialog.show(invites ? "share" : "members", body);
  const unsubscribe = conversation.subscribe((state, previous) => state.team && state.team !== previous.team && draw());
  signal.addEventListener("abort", unsubscribe);
  if (invites) candidates.reload();
  draw();
}

/** @param {string} label */
function roleSelect(label) {
  const options = ["writer", "reader"].map((value) => h("option", { value }, t(`role.${value}`)));
  return h("select", { class: "compact", "aria-label": label }, ...options);
}

/**
 * The username shows too, since two people may have one name.
 * @param {Person} person
 * @param {string} shownName
 * @param {Child[]} controls
 */
function personRow({ id, name }, shownName, ...controls) {
  return h(
    "div",
    // The name makes `morph` replace the row, whose handlers differ for each person.
    { class: "person", name: id },
    h("span", { class: "initial", "aria-hidden": true }, [...name][0]),
    h("span", "names", h("bdi", {}, shownName), id !== name && h("small", {}, h("bdi", {}, id))),
    ...controls,
  );
}
