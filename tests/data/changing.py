"""A clerk with a few shipments, whose agent proposes whatever changes it is sent as JSON."""

import json
from copy import deepcopy
from datetime import UTC, datetime
from uuid import uuid4

from asgiref.sync import sync_to_async
from django import forms
from django.contrib.auth.models import Group, User

from chat_scopes import ApprovalRequest, Refused, ToolCall, ToolResult, service
from chat_scopes.data.changing import batches
from chat_scopes.testing import ChatClient
from tests.site.depot import wiring
from tests.site.depot.models import Client, Label, Shipment
from tests.site.workshop.models import Project

HERE = "tests.data.changing"
UNLOCKED = f"{wiring.HERE}.unlocked_shipments_for"
BOOKED = datetime(2026, 1, 31, 23, 30, 15, 123456, tzinfo=UTC)

contexts, told = [], []


async def agent(context):
    contexts.append(context)
    if context.prompt.startswith("[{"):
        call, step = ToolCall(id=uuid4().hex, name="change_data", input=json.loads(context.prompt)), batches.propose
    elif context.decisions and context.decisions[0].approved:
        call, step = context.decisions[0], batches.apply
    else:
        yield "Nothing to do."
        return
    try:
        result = await sync_to_async(step)(context, call.input)
    except Refused as refusal:
        told.append(refusal.message)
        yield ToolCall(id=call.id, name=call.name, input=call.input)
        yield ToolResult(id=call.id, failed=True)
        return
    told.append(result)
    if step is batches.propose:
        yield ApprovalRequest(id=call.id, name=call.name, input=call.input, metadata=result)
    else:
        yield ToolResult(id=call.id, output=result)


class ShipmentForm(forms.ModelForm):
    class Meta:
        model = Shipment
        fields = ["client", "price", "state", "note", "urgent", "booked", "due", "labels", "locked"]

    def __init__(self, *args, user, **kwargs):
        super().__init__(*args, **kwargs)
        if self.instance.pk is None:
            self.instance.reader = user.username

    def clean(self):
        if self.cleaned_data.get("state") == "sent" and not self.cleaned_data.get("price"):
            raise forms.ValidationError("A shipment needs a price before it is sent.")
        if self.instance.state == "lost" and "state" in self.changed_data:
            raise forms.ValidationError("A lost shipment stays lost.")


def calm_shipments_for(user):
    return Shipment.objects.filter(reader=user.username, urgent=False)


def groups_for(user):
    return Group.objects.filter(name__startswith=user.username)


def archived_clients_for(user):
    return Client.objects.using("other").filter(reader=user.username)


def projects_for(user):
    return Project.objects.filter(members=user)


def data(**changes):
    """The depot's tables, with shipments that can be changed, added and deleted. `changes` are merged by table."""
    tables = deepcopy(wiring.DATA)
    saving = {"ACCESS": UNLOCKED, "FORM": f"{HERE}.ShipmentForm"}
    tables["shipment"] |= {"CHANGE": saving, "ADD": saving, "DELETE": {"ACCESS": UNLOCKED}}
    return tables | {name: tables.get(name, {}) | table for name, table in changes.items()}


class Clerk:
    def __init__(self, settings):
        self._settings, name = settings, uuid4().hex[:12]
        self.user = User.objects.create(username=name)
        self.project = Project.objects.create(name="Depot")
        self.project.members.add(self.user)
        self.chat = ChatClient(self.user, self.project)
        self.client = Client.objects.create(name="Acme", reader=name)
        self.hidden_client = Client.objects.create(name="HIDDEN-CLIENT", reader="-")
        self.red, self.blue = (Label.objects.create(name=colour, reader=name) for colour in ("red", "blue"))
        self.hidden_label = Label.objects.create(name="HIDDEN-LABEL", reader="-")
        self.first, self.second = self.shipment(note=" padded ", urgent=True), self.shipment()
        self.first.labels.set([self.red, self.hidden_label])
        self.wire(data())

    def wire(self, tables, **others):
        chat = deepcopy(self._settings.CHAT_SCOPES) | others
        chat["SCOPES"]["project"] |= {"AGENT": f"{HERE}.agent", "DATA": tables}
        self._settings.CHAT_SCOPES = chat

    def shipment(self, **values):
        usual = {"client": self.client, "price": "10.10", "booked": BOOKED, "reader": self.user.username}
        return Shipment.objects.create(**usual | values)

    @property
    def call(self):
        return [part for message in self.chat.messages for part in message.parts if part["type"] == "tool"][-1]

    @property
    def told(self):
        return told[-1]

    def propose(self, *changes):
        self.chat.ask(json.dumps(changes))
        return self.call

    def refusal(self, *changes):
        """What the model hears of changes about which nobody is asked."""
        call = self.propose(*changes)
        assert call["state"] == "failed" and "changes" not in call and "HIDDEN" not in self.told
        return self.told

    def approve(self):
        self.chat.decide(True)
        return self.call

    def save(self, *changes):
        assert self.propose(*changes)["state"] == "awaiting_approval", self.told
        assert self.approve()["changeState"] == "saved", self.told
        return self.call

    def undo(self, call=None):
        """The sentence of a conflict, or None if it worked."""
        try:
            return service.undo(self.user, self.chat.conversation_id, (call or self.call)["toolCallId"])
        except Refused as refusal:
            assert refusal.status == "conflict"
            return refusal.message


def change(row, **values):
    return {"table": row._meta.model_name, "action": "change", "id": row.pk, "values": values}


def add(table, **values):
    return {"table": table, "action": "add", "values": values}


def delete(row):
    return {"table": row._meta.model_name, "action": "delete", "id": row.pk}


def stored(row):
    values = type(row).objects.filter(pk=row.pk).values().first()
    links = {field.name: {each.pk for each in getattr(row, field.name).all()} for field in row._meta.many_to_many}
    return values and values | links


def fields(call, index=0):
    return {field["label"]: (field["before"], field["after"]) for field in call["changes"][index]["fields"]}
