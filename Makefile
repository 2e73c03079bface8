# Each target sets up .venv by itself. PREINSTALL is passed to pip first, to choose a build of torch.
PYTHON ?= python3
PREINSTALL ?=
RUN = .venv/bin/python -m

.PHONY: demo test

demo: .venv/.installed
	$(RUN) spacy project run demo

test: .venv/.installed-dev
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	@if command -v npx >/dev/null; then npx --yes --package typescript@7.1.2 tsc -p spacy_codec/report/script; \
	else echo "There is no Node.js: the types of the review page's script are not checked."; fi
	OMP_NUM_THREADS=1 $(RUN) pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.venv/.installed: setup.cfg
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed. Name one, as in: make PYTHON=python3.12")'
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	$(if $(PREINSTALL),$(RUN) pip install $(PREINSTALL))
	$(RUN) pip install -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(RUN) pip install -e '.[dev]'
	touch $@
