PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
INSTALLED_DEV := .venv/.installed-dev
PYTEST := STACKDECK_TOOLS="$(CURDIR)/.tools/bin" $(BIN)/pytest --dist worksteal
# These installs run beside `make test` in `make test-all`, and take only the processor time that it leaves.
INSTALL := nice -n 19 $(BIN)/python -m

.PHONY: demo quick test test-node test-all lint peer vault bicep stores browser tools sdks python-sdks go-sdks languages providers large-providers bench screenshots

demo: $(INSTALLED)
	@$(BIN)/stackdeck demo

quick: $(INSTALLED_DEV)
	$(PYTEST) -n 2 -m "quick and not slow" -k "not random_stories" $(addprefix tests/,model planning review deploy operations project state gitops)

test: lint tools sdks providers
	$(PYTEST) -n 2 -m "not slow and not real_node"

# These tests mostly wait for pods, so many run at once, on one node.
test-node: $(INSTALLED_DEV)
	$(BIN)/python -m tests.support.real_node --or-skip -- env $(PYTEST) -n 6 -rfEs -m real_node tests/node

# These tests often wait for a server, so a third worker keeps two cores busy.
test-all: $(INSTALLED_DEV)
	$(MAKE) --jobs --no-print-directory test python-sdks go-sdks languages large-providers peer vault bicep stores browser
	PATH="$$PATH:$(CURDIR)/.tools/peers/pulumi" $(PYTEST) -n 3 -m "(slow or peer) and not real_node"
	$(MAKE) --no-print-directory test-node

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

# Packages are installed into .tools/peers one at a time, so those that `make test` waits for go first.
peer vault bicep stores large-providers: providers

peer: $(INSTALLED_DEV)
	$(INSTALL) tests.support.peer

vault: $(INSTALLED_DEV)
	$(INSTALL) tests.support.key_services

bicep: $(INSTALLED_DEV)
	$(INSTALL) tests.support.azure

stores: sdks
	$(INSTALL) tests.support.store_programs

browser: $(INSTALLED_DEV)
	$(INSTALL) tests.support.browser

python-sdks: $(INSTALLED_DEV)
	$(INSTALL) tests.support.python_sdks

go-sdks: $(INSTALLED_DEV)
	$(INSTALL) tests.support.sdks go

languages: go-sdks
	$(INSTALL) tests.support.languages

providers: $(INSTALLED_DEV)
	$(BIN)/python -m tests.support.terraform
	$(BIN)/python -m tests.support.sshd

large-providers: $(INSTALLED_DEV)
	$(INSTALL) tests.support.terraform --all

bench: $(INSTALLED_DEV) tools sdks python-sdks go-sdks providers large-providers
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
