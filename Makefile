PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: audit test lint soak bench lock

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation -e .
	touch $@

audit: $(READY)
	$(BIN)/leaklab $(ARGS)

test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal -m "not soak" $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(READY)
	$(BIN)/pytest -m soak $(ARGS)

BENCH ?= peers training gradients leaves own_model images tables sweep features

bench: $(READY)
	set -e; for name in $(BENCH); do echo "== $$name"; $(BIN)/python benchmarks/$$name.py $(ARGS); done

# Pins whatever .venv holds. Platform-specific CUDA packages are left to torch.
lock:
	$(BIN)/pip list --format freeze --exclude leaklab --exclude pip \
		| sed -E 's/\+.*//; /^(nvidia|cuda|triton)/d; s/^xgboost-cpu.*/&; sys_platform == "linux"/' \
		> requirements.lock
