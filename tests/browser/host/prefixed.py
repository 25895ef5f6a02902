"""The same routes under i18n_patterns."""

from django.conf.urls.i18n import i18n_patterns

from tests.browser.host import urls

urlpatterns = i18n_patterns(*urls.urlpatterns)
