"""One scope model for each type of key, and a table that shows which tools really ran."""

import uuid

from django.conf import settings
from django.db import models


class Project(models.Model):
    name = models.CharField(max_length=200)
    secret = models.CharField(max_length=100, default="PROJECT-SECRET")
    members = models.ManyToManyField(settings.AUTH_USER_MODEL)

    def __str__(self):
        return self.name


class Step(models.Model):
    """An inline of a project in the admin, with a field for each sort of widget."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="steps")
    text = models.TextField()
    hours = models.DecimalField(max_digits=6, decimal_places=1, default=1)
    done = models.BooleanField(default=True)
    safe = models.BooleanField(null=True, blank=True)
    size = models.CharField(max_length=1, choices={"s": "Small", "m": "Medium", "l": "Large"}, default="s")
    due = models.DateTimeField(null=True, blank=True)
    notebook = models.ForeignKey("Notebook", models.SET_NULL, null=True, blank=True)
    options = models.JSONField(default=dict, blank=True)
    sketch = models.FileField(blank=True)

    def __str__(self):
        return self.text


class Notebook(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    name = models.CharField(max_length=200)
    members = models.ManyToManyField(settings.AUTH_USER_MODEL)

    def __str__(self):
        return self.name


class Topic(models.Model):
    slug = models.SlugField(primary_key=True)
    members = models.ManyToManyField(settings.AUTH_USER_MODEL)

    def __str__(self):
        return self.slug

    def get_absolute_url(self):
        return f"/host/topic/{self.slug}/"


class Entry(models.Model):
    author = models.CharField(max_length=150, db_index=True)
    text = models.TextField()
    process = models.IntegerField()


SCOPES = {"project": Project, "notebook": Notebook, "topic": Topic}
