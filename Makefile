PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test test-wheel lint test-reference peers

demo: $(READY)
	$(BIN)/tfsono demo

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadgroup

# The wheel, installed with the newest and with the oldest dependencies that it allows. Needs micromamba.
test-wheel: $(READY)
	.ci/test-wheel

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy tfsono datasets

# Our layers against keras-cv's and tensorflow-addons', which need an older TensorFlow of their own.
test-reference: $(READY) .venv-reference/.installed
	TFSONO_REFERENCE_PYTHON=.venv-reference/bin/python $(BIN)/pytest tests/reference

# The PyTorch models that benchmarks/ compares with. About 6 GB.
peers: .venv-peers/.installed

$(READY): requirements.txt pyproject.toml setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "uv>=0.8,<1"
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement requirements.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	touch $@

.venv-reference/.installed: tests/reference/requirements.txt
	$(PYTHON) -m venv .venv-reference
	.venv-reference/bin/pip install --quiet --requirement $<
	touch $@

.venv-peers/.installed: benchmarks/requirements-peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@
