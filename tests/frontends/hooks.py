from django.contrib.auth.models import User


def by_token_or_session(request):
    if token := request.headers.get("Authorization"):
        return User.objects.filter(username=token.removeprefix("Token ")).first()
    return request.user
