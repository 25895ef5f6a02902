"""A durable, streaming chat with an AI agent for any Django model."""

from chat_scopes.values.context import (
    Cited,
    CutShort,
    HistoryEntry,
    Source,
    TokenUsage,
    ToolCall,
    ToolResult,
    TurnContext,
)
from chat_scopes.values.errors import Refused
from chat_scopes.values.files import Attachment, File
from chat_scopes.values.shapes import ChatConversationInfo, ChatScopeInfo, ScopedChatMessage
from chat_scopes.values.titles import ConversationTitle

__all__ = [
    "Attachment",
    "ChatConversationInfo",
    "ChatScopeInfo",
    "Cited",
    "ConversationTitle",
    "CutShort",
    "File",
    "HistoryEntry",
    "Refused",
    "ScopedChatMessage",
    "Source",
    "TokenUsage",
    "ToolCall",
    "ToolResult",
    "TurnContext",
]
