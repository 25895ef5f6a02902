"""The routes of the two protocols."""

from django.http import HttpRequest, HttpResponse

from chat_scopes.policy.users import CheckedUser
from chat_scopes.service.client_threads import Thread
from chat_scopes.transports import sse
from chat_scopes.transports.frontends import ag_ui, ai_sdk
from chat_scopes.transports.rest.operations import SCOPE, Operations, Paging
from chat_scopes.values.shapes import Stopped

operations = Operations()
route = operations.route

AI_SDK = SCOPE + "ai-sdk/"
AG_UI = SCOPE + "ag-ui/"
STOP_REASON = "Stopped by the user"


@route("POST", AI_SDK, large_body=True, paced=True)
def submit_ai_sdk(
    user: CheckedUser, kind: str, scope_id: str, request: HttpRequest, body: ai_sdk.ChatRequest
) -> sse.EventStream:
    """Send, edit, regenerate or respond to calls, and get the reply as the AI SDK's UI message stream."""
    with sse.Follower(request, user) as follower:
        return ai_sdk.submit(follower, Thread(user, kind, scope_id, body.id).readable(), body)


@route("GET", AI_SDK + "<path:chat_id>/stream", paced=True)
def resume_ai_sdk(
    user: CheckedUser, kind: str, scope_id: str, chat_id: str, request: HttpRequest
) -> sse.EventStream | None:
    """The running reply from its start, or 204."""
    with sse.Follower(request, user) as follower:
        reply = Thread(user, kind, scope_id, chat_id).readable().running()
        return ai_sdk.stream(follower, reply) if reply else None


@route("POST", AI_SDK + "<path:chat_id>/stop/")
def stop_ai_sdk(user: CheckedUser, kind: str, scope_id: str, chat_id: str) -> Stopped:
    """Stop the chat's running turn. Closing its stream does not."""
    return Stopped(stopped=Thread(user, kind, scope_id, chat_id).stop(STOP_REASON))


@route("GET", AI_SDK + "<path:chat_id>/", paced=True)
def list_ai_sdk_messages(user: CheckedUser, kind: str, scope_id: str, chat_id: str, query: Paging) -> ai_sdk.UIMessages:
    """The latest page of the current branch. If there are earlier messages, its first has `metadata.before`."""
    return ai_sdk.stored_messages(Thread(user, kind, scope_id, chat_id).readable(), query.before)


@route("POST", AG_UI, large_body=True, paced=True)
def run_ag_ui(
    user: CheckedUser, kind: str, scope_id: str, request: HttpRequest, body: ag_ui.RunAgentInput
) -> sse.EventStream | HttpResponse:
    """An AG-UI run: for a new prompt, for `resume`, or else to catch up with the thread."""
    with sse.Follower(request, user) as follower:
        return ag_ui.run(follower, Thread(user, kind, scope_id, body.thread_id).readable(), body)


@route("POST", AG_UI + "<path:thread_id>/stop/")
def stop_ag_ui(user: CheckedUser, kind: str, scope_id: str, thread_id: str) -> Stopped:
    """Stop the thread's running turn. Closing its stream does not."""
    return Stopped(stopped=Thread(user, kind, scope_id, thread_id).stop(STOP_REASON))
