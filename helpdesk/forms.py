from django import forms

from helpdesk.models import Ticket


class TriageForm(forms.ModelForm):  # type: ignore[type-arg]
    """What the agent may change with `change_data`, once the user approves."""

    class Meta:
        model = Ticket
        fields = ["team", "status", "priority"]
