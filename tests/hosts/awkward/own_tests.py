"""What a host writes for itself. Django's own runner runs it, with each test in a transaction that never commits."""

from django.test import TestCase
from django.urls import reverse

from chat_scopes import Refused, service
from chat_scopes.testing import ChatClient, ScriptedModel, call
from tests.hosts.awkward.models import AuditEntry, Contract, Member


class ChatTests(TestCase):
    @classmethod
    def setUpTestData(cls):
        cls.owner, cls.stranger = (Member.objects.create(email=f"{name}@example.com") for name in ("ann", "ben"))
        cls.contract = Contract.objects.create(name="Lease", owner=cls.owner)

    def test_tools_share_the_tests_transaction(self):
        model = ScriptedModel(call("rename", name="Sublease"), call("notify"), "Done")
        answer = ChatClient(self.owner, self.contract, kind="contract", model=model).ask("Rename it")
        self.assertEqual(answer.parts[-1]["text"], "Done")
        self.assertEqual(Contract.objects.get().name, "Sublease")
        self.assertEqual(AuditEntry.objects.filter(actor="ann@example.com").count(), 4)

    def test_the_access_rule(self):
        with self.assertRaises(Refused):
            ChatClient(self.stranger, self.contract, kind="contract", model=ScriptedModel()).ask("Hello")

    def test_a_view_that_starts_a_turn_calls_no_model(self):
        self.client.force_login(self.owner)
        response = self.client.post("/en/ask/", {"prompt": "Hello"}, content_type="application/json")
        self.assertIsNotNone(service.owning_turn(self.owner, response.json()["conversation"]))
        self.assertFalse(AuditEntry.objects.exists())

    def test_a_page_that_embeds_the_chat(self):
        self.client.force_login(self.owner)
        self.assertContains(self.client.get(reverse("contract")), "<scoped-chat")

    async def test_the_service_from_an_async_test(self):
        receipt = await service.asend(self.owner, "Hello", scope=self.contract, kind="contract")
        await service.adelete(self.owner, receipt.conversation_id)
        with self.assertRaises(Refused):
            await service.adescribe(self.owner, receipt.conversation_id)
