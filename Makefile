PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo lint test bench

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

# aniposelib needs OpenCV's contrib build, which clashes with ours, and its chessboards fail on OpenCV 5.
.venv/.peers: .venv/.installed
	$(BIN)/pip install --quiet trackers
	$(PYTHON) -m venv .venv/anipose
	.venv/anipose/bin/pip install --quiet aniposelib 'opencv-contrib-python<5'
	touch $@

bench: .venv/.peers
	@$(BIN)/python benchmarks/bench.py $(ONLY)
