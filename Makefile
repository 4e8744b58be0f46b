PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench clean

demo: .venv/demo.installed
	$(BIN)/warmcut demo

test: .venv/test.installed
	$(BIN)/pytest -q -n 2 --dist loadfile

# mypy cannot follow the folder mapping of pyproject.toml, so it reads a tree of links.
lint: .venv/test.installed .venv/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed/warmcut
	cd build/typed/warmcut && ln -s ../../../plugin/* \
		$(addprefix ../../../,plugin/databases/falkordb plugin/databases/ladybug streaming adapters core) .
	$(BIN)/mypy -p warmcut

bench: .venv/bench.installed
	$(BIN)/python benchmarks/speed.py $(DATA)

clean:
	rm -rf .venv build *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
