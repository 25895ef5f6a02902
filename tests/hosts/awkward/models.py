import uuid

from django.contrib.auth.base_user import AbstractBaseUser
from django.db import models


class Member(AbstractBaseUser):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    email = models.EmailField(unique=True)

    USERNAME_FIELD = "email"


class Team(models.Model):
    members = models.ManyToManyField(Member)


class Wiki(models.Model):
    slug = models.SlugField(primary_key=True, allow_unicode=True)
    title = models.TextField()
    body = models.TextField(default="Lunch is at noon")
    token = models.TextField(default="SECRET-TOKEN")
    teams = models.ManyToManyField(Team)
    editor = models.ForeignKey(Member, models.SET_NULL, null=True)

    def __str__(self):
        return self.title


class Contract(models.Model):
    reference = models.UUIDField(primary_key=True, default=uuid.uuid4)
    name = models.TextField()
    owner = models.ForeignKey(Member, models.SET_NULL, null=True)

    def __str__(self):
        return self.name


class Draft(Contract):
    class Meta:
        proxy = True


class AuditEntry(models.Model):
    actor = models.TextField()
    action = models.TextField()
