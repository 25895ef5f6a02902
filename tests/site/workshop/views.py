from django.contrib.auth.decorators import login_required
from django.http import Http404
from django.shortcuts import get_object_or_404, render

from tests.site.workshop.models import SCOPES


@login_required
def scope_page(request, kind, key):
    if kind not in SCOPES:
        raise Http404
    scope = get_object_or_404(SCOPES[kind], pk=key, members=request.user)
    return render(request, "workshop/scope.html", {"scope": scope})
