PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000
export PORT
# The tests start hundreds of processes, and each would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# Each optional part is installed only where it can be; the tests that need it say so when it is missing.
MYSQL := $(if $(shell pkg-config --exists libmariadb 2>/dev/null || pkg-config --exists mysqlclient 2>/dev/null && echo y),$(VENV)/.mysql)
NODE := $(if $(shell command -v npm),node_modules/.package-lock.json)
DEMO := $(VENV)/.demo $(if $(CHAT_MODEL),$(VENV)/.providers) $(if $(DATABASE_URL)$(REDIS_URL),$(VENV)/.servers $(MYSQL))
DEV := $(VENV)/.dev $(MYSQL)

.PHONY: demo worker quick test lint lint-python bytecode messages bench drill

demo: $(DEMO)
	$(BIN)/python manage.py migrate --verbosity 0
	@$(BIN)/python manage.py load_demo
	$(BIN)/python manage.py runserver 127.0.0.1:$(PORT)

worker: $(DEMO)
	$(BIN)/celery --app project_settings.celery worker --pool threads --concurrency 50

quick: lint-python
	$(BIN)/python -m pytest -n 3 --dist worksteal tests/unit $(ARGS)

test: $(DEV) $(NODE)
	$(BIN)/python -m pytest -n 3 --dist loadfile --no-loadscope-reorder -m 'not slow' $(ARGS)

lint: lint-python $(NODE)
	npm run lint

lint-python: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# In a new environment, each of the tests' processes would compile the same modules at the same time.
bytecode: $(DEV)
	-$(BIN)/python -m pytest --collect-only >/dev/null

messages: $(DEV)
	$(BIN)/python -m tests.languages.catalogues

bench: $(DEV)
	$(BIN)/python -m benchmarks $(ARGS)

drill: $(DEV)
	$(BIN)/python -m tests.drill $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[daphne,data,files]' dj-database-url
	@touch $@

$(VENV)/.providers: $(VENV)/.demo
	$(INSTALL) --editable '.[anthropic,google,openai]'
	@touch $@

$(VENV)/.servers: $(VENV)/.demo
	$(INSTALL) --editable '.[celery]' 'psycopg[binary,pool]'
	@touch $@

$(VENV)/.dev: pyproject.toml requirements-dev.txt | $(BIN)/pip
	$(INSTALL) uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement requirements-dev.txt
	@touch $@

$(VENV)/.mysql: | $(BIN)/pip
	$(INSTALL) mysqlclient && touch $@ || echo "mysqlclient did not build, so MariaDB is not available."

node_modules/.package-lock.json: package.json package-lock.json
	npm ci --no-audit --no-fund || echo "The npm packages did not install, so what needs them is not available."
