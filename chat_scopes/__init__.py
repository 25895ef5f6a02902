"""A durable, streaming chat with an AI agent for any Django model."""

from chat_scopes.values.context import (
    ApprovalRequest,
    Cited,
    CutShort,
    Decision,
    HistoryEntry,
    Question,
    SaveState,
    Source,
    TokenUsage,
    ToolCall,
    ToolResult,
    TurnContext,
)
from chat_scopes.values.errors import Refused
from chat_scopes.values.file_contents import Attachment, File
from chat_scopes.values.shapes import ChatConversationInfo, ChatScopeInfo, ScopedChatMessage
from chat_scopes.values.titles import ConversationTitle

__all__ = [
    "ApprovalRequest",
    "Attachment",
    "ChatConversationInfo",
    "ChatScopeInfo",
    "Cited",
    "ConversationTitle",
    "CutShort",
    "Decision",
    "File",
    "HistoryEntry",
    "Question",
    "Refused",
    "SaveState",
    "ScopedChatMessage",
    "Source",
    "TokenUsage",
    "ToolCall",
    "ToolResult",
    "TurnContext",
]
