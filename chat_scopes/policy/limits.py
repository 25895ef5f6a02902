"""The limits on what a user asks for, each with the sentence that tells them."""

from django.utils.translation import gettext, gettext_lazy

from chat_scopes.conf import conf
from chat_scopes.values.errors import Refused
from chat_scopes.values.grants import Limit


def messages_per_minute() -> Limit:
    sentence = gettext_lazy("You can send at most %(count)d messages a minute.")
    return Limit(conf().MAX_MESSAGES_PER_MINUTE, sentence, "MAX_MESSAGES_PER_MINUTE")


def running_turns() -> Limit:
    sentence = gettext_lazy("You can have at most %(count)d answers running. Wait for one, or stop it.")
    return Limit(conf().MAX_RUNNING_TURNS, sentence, "MAX_RUNNING_TURNS")


def queued_messages() -> Limit:
    sentence = gettext_lazy("A conversation can have at most %(count)d queued messages. Wait for the answer.")
    return Limit(conf().MAX_QUEUED_MESSAGES, sentence, "MAX_QUEUED_MESSAGES")


def sockets() -> Limit:
    sentence = gettext_lazy("You can have at most %(count)d chats open. Close some tabs.")
    return Limit(conf().MAX_SOCKETS, sentence, "MAX_SOCKETS")


def reads_per_second() -> Limit:
    sentence = gettext_lazy("You can load at most %(count)d pages of chats a second. Try again in a moment.")
    return Limit(conf().MAX_READS_PER_SECOND, sentence, "MAX_READS_PER_SECOND")


def tasks() -> Limit:
    return Limit(conf().MAX_TASKS, gettext_lazy("You can have at most %(count)d scheduled tasks."), "MAX_TASKS")


def message_too_large() -> Refused:
    sentence = gettext("A message can have at most %(count)d characters.") % {"count": conf().MAX_MESSAGE_CHARACTERS}
    return Refused("too_large", sentence, field="content", cause="MAX_MESSAGE_CHARACTERS was exceeded")
