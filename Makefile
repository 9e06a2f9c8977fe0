PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check
MODELS := InformerModel PyraformerModel Time2VecLSTMModel

.PHONY: demo test lint docs install-check darts-suite accuracy speed

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python $(PIP) "pip>=25.1"
	$(BIN)/python $(PIP) -c constraints.txt -e ".[all]" --group dev
	touch $@

.venv-peers/ready: pyproject.toml benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python $(PIP) -r benchmarks/peers.txt -e ".[sktime,darts,onnx]"
	touch $@

demo: .venv/ready
	$(BIN)/python examples/demo.py

test: .venv/ready
	$(BIN)/python -m pytest -q -n 2

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/ready
	$(BIN)/mkdocs build --strict --quiet

install-check: .venv/ready
	PYTHON=$(PYTHON) bash .ci/install-check

darts-suite: .venv/ready
	@test -n "$(DARTS_CHECKOUT)" || { echo "Usage: make darts-suite DARTS_CHECKOUT=path"; exit 2; }
	for model in $(MODELS); do $(BIN)/python -m tests.darts.upstream "$(DARTS_CHECKOUT)" $$model || exit; done

accuracy: .venv/ready
	$(BIN)/python -m benchmarks.accuracy --data "$(DATA)"

speed: .venv-peers/ready
	.venv-peers/bin/python -m benchmarks.speed --data "$(DATA)"
