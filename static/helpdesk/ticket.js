// The agent changes tickets, so the page reads them again when the chat reports that it has.

const TICKETS = "#ticket, #tickets";

/** Numbers the requests, so that a late response to an earlier one can be ignored. */
let latestRequest = 0;

/** The ticket, or the list of them, as the server would show it now, or null if it cannot be read. */
async function fetchTicket() {
  try {
    const response = await fetch(location.pathname);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return page.querySelector(TICKETS);
  } catch {
    return null;
  }
}

async function refresh() {
  latestRequest += 1;
  const request = latestRequest;
  const current = await fetchTicket();
  if (!current || request !== latestRequest) return;
  const shown = document.querySelector(TICKETS);
  if (!current.isEqualNode(shown)) shown?.replaceWith(current);
}

document.addEventListener("scoped-chat:tool-finished", refresh);
// This covers Undo, which is no tool.
document.addEventListener("scoped-chat:data-changed", refresh);
// This covers a tool that finished while the connection was down.
document.addEventListener("scoped-chat:turn-ended", refresh);

// "Ask about this comment". The agent's `read_selected_comment` tool finds the comment's id in the page's context.
document.addEventListener("click", ({ target }) => {
  if (!target.matches(".ask")) return;
  const chat = document.querySelector("scoped-chat");
  chat.send("Explain this comment", { comment: Number(target.dataset.comment) });
  chat.scrollIntoView({ block: "nearest" });
});

// The Show button of a comment's card.
document.addEventListener("scoped-chat:card-action", ({ detail }) => {
  if (detail.action !== "show-comment") return;
  const comment = document.getElementById(`comment-${detail.data.comment}`);
  comment?.scrollIntoView({ block: "center" });
  comment?.animate({ backgroundColor: ["#4257d655", "transparent"] }, 1200);
});
