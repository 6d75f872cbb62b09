PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-gpu lint setup pins

run: setup
	$(BIN)/ethai run

test-gpu: setup
	$(BIN)/pytest tests/gpu

test: setup .peers/ready .peers/exports/ready .peers/s3/ready .peers/ray/ready
	CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 10

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/ready

# The bare `dagster` command finds its code and its history only through these variables.
# Once a module is named so, `dagster dev` hangs unless its servers each load that module themselves.
define ACTIVATION
export DAGSTER_MODULE_NAME=ethai_dagster.definitions
export DAGSTER_HOME="$$(dirname "$$VIRTUAL_ENV")/.dagster"
export DAGSTER_CLI_DEV_USE_LEGACY_CODE_SERVER_BEHAVIOR=true
export MLFLOW_DISABLE_TELEMETRY=true
endef
export ACTIVATION

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	grep -q DAGSTER_HOME $(BIN)/activate || printf '\n%s\n' "$$ACTIVATION" >> $(BIN)/activate
	touch $@

# The Zipformer authors' package, which the parity test compares with. It pins an older torch.
.peers/ready: .venv/ready
	$(BIN)/pip install --quiet --upgrade --no-deps --target .peers zipformer==0.1.3
	touch $@

# Lhotse and `datasets`, which must open our exports, with only what .venv lacks of their needs.
# They stay out of .venv, where transformers and MLflow would notice them.
.peers/exports/ready: .venv/ready
	$(BIN)/pip install --quiet --upgrade --no-deps --no-compile --target .peers/exports \
		lhotse==2.0.1 audioread==3.1.0 cytoolz==1.2.0 intervaltree==3.2.1 toolz==1.2.0 \
		datasets==5.2.0 dill==0.4.1 multiprocess==0.70.19
	touch $@

# The `s3` extra, and moto as a server to test it with. MLflow and accelerate would notice boto3 in .venv.
.peers/s3/ready: .venv/ready
	$(BIN)/pip install --quiet --upgrade --no-deps --no-compile --target .peers/s3 \
		dvc-s3==3.3.0 s3fs==2026.9.0 aiobotocore==3.11.0 aioitertools==0.13.0 wrapt==2.5.2 \
		boto3==1.44.23 botocore==1.44.23 jmespath==1.1.0 s3transfer==0.19.5 \
		moto==5.2.7 py-partiql-parser==0.6.3 responses==0.26.3 xmltodict==1.1.1
	touch $@

# The `ray` extra, with only what .venv lacks of its needs.
.peers/ray/ready: .venv/ready
	$(BIN)/pip install --quiet --upgrade --no-deps --no-compile --target .peers/ray \
		ray==2.61.0 msgpack==1.2.4 jsonschema==4.26.0 jsonschema-specifications==2025.9.1 \
		referencing==0.37.0 rpds-py==2026.9.1
	touch $@

.PHONY: bench
bench: setup .peers/ready .peers/exports/ready
	$(BIN)/python -m benchmarks.speed .peers/bench ../shared/peers/zipformer_peer.py ../shared/data/an4 \
		../shared/data/cv-th $(if $(ONLY),--only $(ONLY))

.PHONY: bench-scale
bench-scale: setup
	@$(BIN)/python benchmarks/scale.py

pins:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
