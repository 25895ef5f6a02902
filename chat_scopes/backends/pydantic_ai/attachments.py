"""Gives a model the user's files. Its history holds only references, which each request replaces with content."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import FunctionToolset, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import BinaryContent, ModelMessage, ModelRequest, TextContent, UserContent, UserPromptPart
from pydantic_ai.models import Model, ModelRequestContext

from chat_scopes.backends import events
from chat_scopes.backends.base import Emit
from chat_scopes.backends.provider_errors import ABOUT_MEDIA
from chat_scopes.backends.pydantic_ai import attachment_tool
from chat_scopes.backends.pydantic_ai.faults import Fault
from chat_scopes.backends.pydantic_ai.model_facts import name_of, underlying
from chat_scopes.conf import conf
from chat_scopes.files import fitting
from chat_scopes.values.file_contents import Attachment
from chat_scopes.values.memory import Memory
from chat_scopes.values.storage_threads import in_storage

logger = logging.getLogger("chat_scopes")

Prompt = str | list[UserContent]

REFERENCE = "chat_scopes_file"
# What one request may hold of images and PDFs. As base64 that stays under Gemini's 20 MB, the lowest limit.
MAX_MEDIA_BYTES = 12_000_000
MAX_MEDIA_PAGES = 100  # Anthropic's limit.
SMALLEST_BUDGET = 500
TOO_OLD = "This image has left your context, to make room for newer ones. If you need it, ask for it again."


def with_references(prompt: str, files: Sequence[Attachment]) -> Prompt:
    """A prompt as the history holds it. Files come first, where models take them best."""
    references = [TextContent(f"[Attachment: {file.name}]", metadata={REFERENCE: file.id}) for file in files]
    return [*references, prompt] if files else prompt


def referred_id(item: Any) -> str | None:
    return item.metadata.get(REFERENCE) if isinstance(item, TextContent) and isinstance(item.metadata, dict) else None


class TurnFiles:
    """The files of one turn, and how much of them its provider has turned out to take."""

    def __init__(self, memory: Memory, emit: Emit) -> None:
        self._emit, self._memory = emit, memory
        self._budget = fitting.prompt_budget()
        self._new = {file.id for file in memory.last_files}
        self._files: dict[str, Attachment] = {}  # Oldest first.
        self._bytes: dict[str, list[bytes]] = {}
        self._offers_tool = True
        self._withheld: set[str] = set()  # Not sent as media, since a request that held them has failed.
        # Of the latest request: the model, and the files that went as media.
        self._model, self._sent = "", dict[str, list[BinaryContent]]()
        self._reported: dict[type, events.Event] = {}
        self.use(memory)

    @property
    def tokens(self) -> int:
        return sum(file.tokens for file in self._files.values())

    def use(self, memory: Memory) -> None:
        self._memory = memory
        self._budget = min(self._budget, fitting.prompt_budget())  # A refusal may have narrowed the window.
        prompts = [*(exchange.files for exchange in memory.exchanges), memory.files]
        self._files = {file.id: file for files in prompts for file in fitting.fit(files, self._budget)}

    def capabilities(self) -> list[AbstractCapability[Any]]:
        return [_ShowFiles(self)] if self._files or self._memory.summarised_files else []

    def toolset(self) -> FunctionToolset[Any] | None:
        """The tool is there only while some text is missing from the context."""
        earlier = [file for file in self._memory.summarised_files if "text" in file.stored.sizes]
        if not self._offers_tool or not (earlier or any(file.shortened for file in self._files.values())):
            return None
        return attachment_tool.toolset([*earlier, *self._files.values()], tokens=max(self._budget // 5, 200))

    def shrink(self, *, only_for_new: bool = False) -> bool:
        """After a request was too long: cut the files to a third, then leave images out. False if nothing is left."""
        files = [file for file in self._files.values() if file.id in self._new or not only_for_new]
        size = min(self._budget, sum(file.tokens for file in files if not file.is_image))
        if size > SMALLEST_BUDGET:
            self._budget = max(size // 3, SMALLEST_BUDGET)
            self.use(self._memory)
            return True
        return not only_for_new and self._withhold(sorted(self._media_groups(), key=self._is_new))

    def give_way(self, fault: Fault, error: BaseException) -> bool:
        """After a refusal that the files may have caused: ask less of the model. False if nothing is left."""
        names_media = ABOUT_MEDIA.search(str(error).replace(self._model, ""))  # A model may be called "vision".
        if fault.reason == "rate_limited" or not (fault.reason == "refused" or names_media):
            return False
        if self._withhold(self._media_groups()):
            return True
        had_tool, self._offers_tool = self.toolset() is not None, False  # Some local models take no tools.
        return had_tool

    async def expand(self, messages: list[ModelMessage], model: Model) -> list[ModelMessage]:
        self._model = name_of(model)
        wanted, too_old = self._choose_media(model)
        contents = await asyncio.gather(*map(self._media, wanted))
        self._sent = {file.id: content for file, content in zip(wanted, contents, strict=True) if content}
        has_tool = self.toolset() is not None

        def expanded(items: Sequence[UserContent]) -> Iterator[UserContent]:
            for item in items:
                file = self._files.get(referred_id(item) or "")
                if file is None:
                    yield item
                elif file.id in self._sent:
                    yield file.before_media("Its content follows.")
                    yield from self._sent[file.id]
                elif file.id in too_old:
                    yield file.marked(note=TOO_OLD)
                else:
                    yield attachment_tool.excerpt(file) if file.shortened and has_tool else file.as_text()

        def in_part(part: Any) -> Any:
            if not (isinstance(part, UserPromptPart) and isinstance(part.content, list)):
                return part
            items = list(expanded(part.content))
            texts = [item for item in items if isinstance(item, str)]
            # Some local servers take a message's content only as one string.
            return replace(part, content="\n\n".join(texts) if len(texts) == len(items) else items)

        if new := [file for file in self._files.values() if file.id in self._new]:
            notices = {file.id: file.media_notice if file.id in self._sent else file.notice for file in new}
            await self._report(events.FilesGiven(notices))
        return [
            replace(each, parts=list(map(in_part, each.parts))) if isinstance(each, ModelRequest) else each
            for each in messages
        ]

    async def accepted(self) -> None:
        """After a successful request, note the files that had to be left out, so that later turns do not send them."""
        taken = {key: "" for key in self._sent if self._files[key].stored.refused_by}
        if changes := dict.fromkeys(self._withheld, self._model) | taken:
            await self._report(events.FilesRefused(changes))

    def _choose_media(self, model: Model) -> tuple[list[Attachment], set[str]]:
        """The newest images and PDFs that the model takes and a request can hold, and the old images that it cannot."""
        chosen, too_old = [], set()
        images, size, pages = conf().CONTEXT_IMAGES, MAX_MEDIA_BYTES, MAX_MEDIA_PAGES
        for file in reversed(self._files.values()):
            # A prompt's own files are always tried, so that a retry can undo a refusal.
            refused = file.id in self._withheld or (file.id not in self._new and file.stored.refused_by == self._model)
            if refused or not file.fits_as_media or not all(_takes(each, file) for each in underlying(model)):
                continue
            left = images - file.image_count, size - file.media_size, pages - (file.stored.pages or 0)
            if min(left) >= 0:
                chosen.append(file)
                images, size, pages = left
            elif file.is_image and file.id not in self._new:
                too_old.add(file.id)
        return chosen, too_old

    async def _media(self, file: Attachment) -> list[BinaryContent]:
        if file.id not in self._bytes:
            try:
                self._bytes[file.id] = [await in_storage(file.stored.read, form) for form in file.media_forms]
            except Exception as error:  # Each storage has its own errors. A lost file must not end its conversation.
                logger.error("a file could not be read from the storage: id=%s %r", file.id, error)
                self._bytes[file.id] = []
        media_type = file.stored.image_type or file.media_type
        return [BinaryContent(data, media_type=media_type) for data in self._bytes[file.id] if data]

    def _media_groups(self) -> list[set[str]]:
        """What the latest request held, likeliest cause of a refusal first: new before old, and PDFs before images."""
        sent = [self._files[key] for key in self._sent if key in self._files]
        return [
            {file.id for file in sent if (file.id in self._new, file.is_image) == (is_new, is_image)}
            for is_new in (True, False)
            for is_image in (False, True)
        ]

    def _is_new(self, group: set[str]) -> bool:
        return bool(group & self._new)

    def _withhold(self, groups: list[set[str]]) -> bool:
        group = next((group for group in groups if group - self._withheld), set())
        self._withheld |= group
        return bool(group)

    async def _report(self, event: events.Event) -> None:
        """Emit what the model was given of the files, but only if that has changed since the last request."""
        if event != self._reported.get(type(event)):
            self._reported[type(event)] = event
            await self._emit(event)


@dataclass
class _ShowFiles(AbstractCapability[Any]):
    files: TurnFiles

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return self.files.toolset()

    async def prepare_model_request(self, ctx: RunContext[Any], request_context: ModelRequestContext) -> Any:
        """What this hook changes is sent, and never enters the history."""
        messages = await self.files.expand(request_context.messages, request_context.model)
        return replace(request_context, messages=messages)


def _takes(model: Model, file: Attachment) -> bool:
    """What the model's profile says. Most say yes by default, and only a refusal shows the truth."""
    profile: Any = model.profile
    if file.is_image:
        takes, types = profile.get("supports_image_input", True), profile.get("supported_image_media_types")
    else:
        takes = profile.get("supports_document_input", True) and profile.get(
            "openai_chat_supports_document_input", True
        )
        types = profile.get("supported_document_media_types")
    return bool(takes) and (types is None or (file.stored.image_type or file.media_type) in types)
