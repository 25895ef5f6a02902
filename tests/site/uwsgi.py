"""`python -m tests.site.uwsgi OPTIONS` runs uWSGI."""

import sys

import pyuwsgi

pyuwsgi.run(sys.argv[1:])
