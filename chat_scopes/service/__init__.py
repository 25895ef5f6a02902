"""The one door to conversations. Every call takes the acting user, and raises `Refused` when it is turned down."""

from asgiref.sync import sync_to_async

from chat_scopes.service.access import check_access
from chat_scopes.service.approvers import list_approvals
from chat_scopes.service.branching import continue_answer, edit, retry
from chat_scopes.service.conversations import clear, delete, describe, rename, replay, select
from chat_scopes.service.decisions import answer, decide
from chat_scopes.service.feedback import rate
from chat_scopes.service.file_transfers import upload
from chat_scopes.service.following import follow
from chat_scopes.service.inbox import list_conversations
from chat_scopes.service.personal_data import Erased, Exported, erase_user, export_user
from chat_scopes.service.schedules import get_task as get_task
from chat_scopes.service.sending import Receipt, send, withdraw
from chat_scopes.service.sharing import list_members, share, unshare
from chat_scopes.service.site_data import query, undo
from chat_scopes.service.steering import steer
from chat_scopes.service.stopping import aforce_unlock, await_turn, force_unlock, owning_turn, wait
from chat_scopes.service.taking_over import pause_agent, resume_agent
from chat_scopes.streaming import events
from chat_scopes.values.query_results import QueryResult
from chat_scopes.values.shapes import ChatMessage, ConversationDetail, InboxEntry, MemberInfo, Page, WaitingCall

aanswer = sync_to_async(answer)
acheck_access = sync_to_async(check_access)
aclear = sync_to_async(clear)
acontinue_answer = sync_to_async(continue_answer)
adecide = sync_to_async(decide)
adelete = sync_to_async(delete)
adescribe = sync_to_async(describe)
aedit = sync_to_async(edit)
aerase_user = sync_to_async(erase_user)
aexport_user = sync_to_async(export_user)
alist_approvals = sync_to_async(list_approvals)
alist_conversations = sync_to_async(list_conversations)
alist_members = sync_to_async(list_members)
aowning_turn = sync_to_async(owning_turn)
apause_agent = sync_to_async(pause_agent)
aquery = sync_to_async(query)
arate = sync_to_async(rate)
arename = sync_to_async(rename)
areplay = sync_to_async(replay)
aresume_agent = sync_to_async(resume_agent)
aretry = sync_to_async(retry)
aselect = sync_to_async(select)
asend = sync_to_async(send)
ashare = sync_to_async(share)
asteer = sync_to_async(steer)
aundo = sync_to_async(undo)
aunshare = sync_to_async(unshare)
aupload = sync_to_async(upload)
awithdraw = sync_to_async(withdraw)

__all__ = [
    "ChatMessage",
    "ConversationDetail",
    "Erased",
    "Exported",
    "InboxEntry",
    "MemberInfo",
    "Page",
    "QueryResult",
    "Receipt",
    "WaitingCall",
    "aanswer",
    "acheck_access",
    "aclear",
    "acontinue_answer",
    "adecide",
    "adelete",
    "adescribe",
    "aedit",
    "aerase_user",
    "aexport_user",
    "aforce_unlock",
    "alist_approvals",
    "alist_conversations",
    "alist_members",
    "answer",
    "aowning_turn",
    "apause_agent",
    "aquery",
    "arate",
    "arename",
    "areplay",
    "aresume_agent",
    "aretry",
    "aselect",
    "asend",
    "ashare",
    "asteer",
    "aundo",
    "aunshare",
    "aupload",
    "await_turn",
    "awithdraw",
    "check_access",
    "clear",
    "continue_answer",
    "decide",
    "delete",
    "describe",
    "edit",
    "erase_user",
    "events",
    "export_user",
    "follow",
    "force_unlock",
    "list_approvals",
    "list_conversations",
    "list_members",
    "owning_turn",
    "pause_agent",
    "query",
    "rate",
    "rename",
    "replay",
    "resume_agent",
    "retry",
    "select",
    "send",
    "share",
    "steer",
    "undo",
    "unshare",
    "upload",
    "wait",
    "withdraw",
]
