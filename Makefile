PYTHON ?= python3
BIN := .venv/bin
LOWEST := build/lowest
JAVA_SERVERS := kafka connect neo4j

.PHONY: demo test test-servers servers lint bench lock lowest clean

demo: .venv/demo.installed
	$(BIN)/warmcut demo

test: .venv/test.installed
	$(BIN)/pytest -q -n 2 --dist loadfile

# The service's tests again on Apache Kafka, the databases' on Neo4j, and those in tests/servers.
# Needs Java 17, Maven and PostgreSQL's server programs.
test-servers: .venv/test.installed servers
	$(BIN)/pytest -q -n 2 --dist loadfile --servers

servers: $(JAVA_SERVERS:%=build/servers/%.classpath)

build/servers/%.classpath: tests/servers/pom.xml
	mvn --quiet --batch-mode --file $< --activate-profiles $* dependency:build-classpath \
		-Dmdep.outputFile=$(abspath $@)
	touch $@

# mypy cannot follow the folder mapping of pyproject.toml, so it reads a tree of links.
lint: .venv/test.installed .venv/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed/warmcut
	cd build/typed/warmcut && ln -s ../../../plugin/* \
		$(addprefix ../../../plugin/databases/,falkordb ladybug neo4j) \
		$(addprefix ../../../,streaming adapters core) .
	$(BIN)/mypy -p warmcut

bench: .venv/bench.installed
	$(BIN)/python benchmarks/speed.py $(DATA)

# Keeps the pins that still fit pyproject.toml. `make lock UPGRADE=--upgrade` renews them all.
lock: .venv/lock.installed
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt $(UPGRADE)

# The tests on the lowest versions that pyproject.toml allows. Those have wheels for Python 3.11.
lowest: .venv/lock.installed
	$(BIN)/uv venv --quiet --clear --python 3.11 $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[test]"
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/kernels $(LOWEST)/bin/pytest -q -n 2 --dist loadfile

clean:
	rm -rf .venv build *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Making the lock must not need one that fits.
.venv/lock.installed: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	touch $@

# The demo gets what a user's pip would choose, also on a Python that is newer than the pins.
PINS = --constraint constraints.txt
.venv/demo.installed: PINS =

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PINS) --editable ".[$*]"
	touch $@
