PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
INSTALLED_DEV := .venv/.installed-dev
PYTEST := STACKDECK_TOOLS="$(CURDIR)/.tools/bin" $(BIN)/pytest --dist worksteal

.PHONY: demo quick test test-all lint peer vault stores tools sdks go-sdks languages providers large-providers bench screenshots

demo: $(INSTALLED)
	@$(BIN)/stackdeck demo

quick: $(INSTALLED_DEV)
	$(PYTEST) -n 2 -m "quick and not slow" -k "not random_stories" $(addprefix tests/,model planning review deploy operations project state gitops)

test: lint tools sdks providers
	$(PYTEST) -n 2 -m "not slow"

# These tests often wait for a server, so a third worker keeps two cores busy.
test-all: test go-sdks languages large-providers peer vault stores
	PATH="$$PATH:$(CURDIR)/.tools/peers/pulumi" $(PYTEST) -n 3 -m "slow or peer"

lint: $(INSTALLED_DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tools: $(INSTALLED)
	$(BIN)/stackdeck tools install .tools/bin
	$(BIN)/python -m compileall -q engine tui themes

sdks: $(INSTALLED_DEV)
	$(BIN)/python -m tests.support.sdks node

peer: $(INSTALLED_DEV)
	$(BIN)/python -m tests.support.peer

vault: $(INSTALLED_DEV)
	$(BIN)/python -m tests.support.key_services

stores: sdks
	$(BIN)/python -m tests.support.store_programs

go-sdks: $(INSTALLED_DEV)
	$(BIN)/python -m tests.support.sdks go

languages: go-sdks
	$(BIN)/python -m tests.support.languages

providers: $(INSTALLED_DEV)
	$(BIN)/python -m tests.support.terraform
	$(BIN)/python -m tests.support.sshd

large-providers: $(INSTALLED_DEV)
	$(BIN)/python -m tests.support.terraform --all

bench: $(INSTALLED_DEV) tools sdks go-sdks providers large-providers
	STACKDECK_TOOLS="$(CURDIR)/.tools/bin" $(BIN)/python -m tests.benchmarks $(ONLY)

screenshots: $(INSTALLED_DEV) tools
	STACKDECK_TOOLS="$(CURDIR)/.tools/bin" $(BIN)/python -m tests.screenshots screenshots

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Stackdeck needs Python 3.11 or newer. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Stackdeck into .venv. This takes about a minute."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(INSTALLED_DEV): pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	@touch $@ $(INSTALLED)
