PYTHON ?= python3
BIN := .venv/bin

.DELETE_ON_ERROR:
.PHONY: demo images test test-cluster lint check schemas peer promptfoo bench coverage-table stopping-table clean

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

# pip would compile these large libraries on one core.
.venv/dev-installed: .venv/installed
	$(BIN)/pip install --quiet --no-compile --editable '.[dev,inspect,kubernetes,parquet]'
	-$(BIN)/python -m compileall -qq -j 0 -x /tests/ .venv/lib
	touch $@

test: .venv/dev-installed
	$(BIN)/pytest -n auto

# Most of a pod's time is spent waiting, so more tests run at once than there are cores.
test-cluster: .venv/dev-installed out/kubernetes/bin/kubelet
	.ci/engine with sh -ec 'TS_TEST_QA_IMAGE=$$($(BIN)/python packs/build_images.py --base ts-test-python:3 qa); \
		export TS_TEST_QA_IMAGE; .ci/cluster $(BIN)/pytest -m cluster -n 8 --maxschedchunk 1'

out/kubernetes/bin/kubelet:
	micromamba create --quiet --yes --prefix $(CURDIR)/out/kubernetes --channel conda-forge \
		kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 etcd

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy tools libs
	for part in packs/*/ packs/*.py; do $(BIN)/mypy $$part || exit; done
	$(BIN)/lint-imports

check: lint test

# The starter project, one stage at a time. A change to the code starts it afresh.
demo: out/demo.html
	$(BIN)/ts-audit --allow all out/demo
	@echo "The bundle is out/demo, and its report is out/demo.html"

out/demo-project/plan.yaml: .venv/installed $(shell find tools libs packs -type f ! -name '*.pyc')
	rm -rf out/demo-project
	$(BIN)/ts-init out/demo-project >/dev/null

out/demo/plan.lock.json: out/demo-project/plan.yaml
	rm -rf out/demo
	$(BIN)/ts-validate $<
	$(BIN)/ts-freeze $< -o out/demo

out/demo/items.jsonl: out/demo/plan.lock.json
	PATH="$(BIN):$$PATH" python out/demo-project/demo/run.py out/demo

out/demo/estimates.json: out/demo/items.jsonl
	$(BIN)/ts-estimate out/demo

out/demo/scorecard.json: out/demo/estimates.json
	$(BIN)/ts-grade out/demo

out/demo/MANIFEST.json: out/demo/scorecard.json
	$(BIN)/ts-bundle out/demo

out/demo.html: out/demo/MANIFEST.json
	$(BIN)/ts-report out/demo

# qa:2.0 and example_pack:1.0. BASE=IMAGE builds them on another image with Python.
images: .venv/installed
	$(BIN)/python packs/build_images.py $(addprefix --base=,$(BASE))

schemas: .venv/installed
	$(BIN)/python -m ts_format.schema_files schemas

# Touchstone itself, to test and time against. It needs Python 3.12, which uv finds.
peer: out/peer/bin/touchstone
out/peer/bin/touchstone: | .venv/dev-installed
	"$$($(BIN)/uv python find --system '>=3.12')" -m venv out/peer
	out/peer/bin/pip install --quiet touchstone-dqi==0.8.0

# Another tool to time against. It needs Node 20.
promptfoo: out/promptfoo/node_modules/.bin/promptfoo
out/promptfoo/node_modules/.bin/promptfoo:
	npm install --silent --prefix out/promptfoo promptfoo@0.121.20

# ONLY='figures grade' runs the benchmark files of those names. QUICK=1 leaves out the slowest jobs.
bench: .venv/dev-installed peer promptfoo
	$(BIN)/python -m compileall -q tools libs
	PYTHONPATH=tests .ci/engine with $(BIN)/python -m bench $(ONLY)

# The tables in docs/reference/coverage.md.
coverage-table: .venv/dev-installed
	PYTHONPATH=tests $(BIN)/python -m support.scenarios

stopping-table: .venv/dev-installed
	PYTHONPATH=tests $(BIN)/python -m support.stopping

clean:
	rm -rf out dist
