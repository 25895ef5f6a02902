"""Turns news of a conversation into the frames of the sockets that follow it."""

from chat_scopes.hub.follower import Follower

__all__ = ["Follower"]
