PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo lint test

setup: .venv/.installed

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[export,calibration,ground,score,hil,dev]'
	touch $@

demo: setup
ifdef VIDEO
	$(BIN)/skytrail hil demo "$(VIDEO)" $(if $(BOX),--box "$(BOX)") --out runs/demo
else
	$(BIN)/skytrail hil run giant-slalom --out runs/giant-slalom --overwrite
	$(BIN)/skytrail fuse runs/giant-slalom --out runs/line --overwrite
	$(BIN)/skytrail report runs/line --overwrite
endif

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: setup
	$(BIN)/pytest --numprocesses auto --dist loadfile
