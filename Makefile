# `make help` lists the targets and variables.
.DEFAULT_GOAL := help
.NOTPARALLEL:
MAKEFLAGS += --no-builtin-rules --no-print-directory

# The tools read these from the environment, so that no value passes through a shell.
export INVENTORY LIMIT CHECK OUT ARGS ALLOW LAB NODES YES WHAT FAULT HOST PRESET MODEL DATA SCRIPT FILES JOB REMOVE BUNDLE HOSTS SSH_ARGS
export GOAL := $(firstword $(MAKECMDGOALS))
# So that a variable which was typed, and would have no effect, is refused.
export GOALS := $(MAKECMDGOALS)
export TYPED := $(foreach name,$(.VARIABLES),$(if $(filter command line,$(origin $(name))),$(name)))
# A Python from conda-forge would otherwise not trust a site's own certificate authority.
ifneq ($(wildcard /etc/ssl/certs/ca-certificates.crt),)
export SSL_CERT_FILE ?= /etc/ssl/certs/ca-certificates.crt
endif

export LAB_TESTS ?= not slow
PYTHON := .tools/venv/bin/python
DEV := PATH="$$PWD/.venv/bin:$$PATH" LC_ALL=C.UTF-8 PYTHONDONTWRITEBYTECODE= MOLECULE_COMMAND_BORDERS=0

# LAB= always means the lab. With nothing given, the manual route means this machine.
CHOSEN := $(if $(LAB),lab,$(if $(INVENTORY)$(wildcard inventory/hosts),inventory))
CLUSTER := $(or $(CHOSEN),lab)
MANUAL := $(or $(CHOSEN),local)
start = $(if $(filter lab,$(1)),lab-up,controller)

.PHONY: help optireduce-full deploy all check preflight verify status monitor install dpdk optireduce \
	hadamard mlnx-ofed cuda-only qos rollback uninstall test-cuda benchmark benchmark-only run jobs stop fetch \
	init bundle dist support \
	lab-up lab-down lab-fault lab-heal dev lint test test-unit test-slow test-pytorch test-arm test-all clean distclean controller lab-possible

help:
	@cat docs/make.txt

optireduce-full deploy preflight mlnx-ofed cuda-only qos benchmark-only bundle: $(call start,$(CLUSTER))
	@$(PYTHON) -m tools.operate $@ $(CLUSTER)

verify status monitor rollback run jobs stop fetch support: controller
	@$(PYTHON) -m tools.operate $@ $(CLUSTER)

# The lab is made ready first. A real cluster is deployed only when its owner says so.
benchmark: $(call start,$(CLUSTER))
	@[ $(CLUSTER) != lab ] || ARGS= $(PYTHON) -m tools.operate deploy lab
	@$(PYTHON) -m tools.operate $@ $(CLUSTER)

install dpdk optireduce hadamard: $(call start,$(MANUAL))
	@$(PYTHON) -m tools.operate $@ $(MANUAL)

uninstall: controller
	@$(PYTHON) -m tools.operate $@ $(if $(CHOSEN),$(CHOSEN),$(if $(wildcard build/local/hosts),local,lab))

init: controller
	@$(PYTHON) -m tools.init

dist: controller
	@LC_ALL=C.UTF-8 $(PYTHON) -m ansible galaxy collection build --force --output-path dist </dev/null

all: check deploy

check: controller
	@$(PYTHON) -m tools.operate $@

lab-up: lab-possible controller
	@$(PYTHON) -m lab up $${NODES:+--nodes "$$NODES"} $${LAB:+--kind "$$LAB"}

lab-down: lab-possible controller
	@$(PYTHON) -m lab down

lab-fault lab-heal: controller
	@$(PYTHON) -m lab $(@:lab-%=%)

dev: controller
	@$(PYTHON) -m tools.dev

lint: dev
	$(DEV) ruff check .
	$(DEV) ruff format --check .
	$(DEV) mypy
	$(DEV) lint-imports --no-cache
	$(DEV) ansible-lint --offline
	find runtime lab -name '*.cc' -o -name '*.h' -o -name '*.cu*' | \
		$(DEV) xargs clang-format --dry-run --Werror

# Installs and emulation leave a core idle at times. The first scenario compiles DPDK for the second.
test: lab-possible dev
	@$(PYTHON) -m lab test-tools
	$(DEV) sh tools/side_by_side.sh 'molecule test --scenario-name default' \
		'make lint && pytest -m "($(LAB_TESTS)) and not alone"'
	$(DEV) pytest -m "($(LAB_TESTS)) and alone"
	$(DEV) sh tools/side_by_side.sh 'molecule test --scenario-name vms' \
		'molecule test --scenario-name switches && molecule test --scenario-name routed'

test-pytorch: dev
	$(DEV) $(PYTHON) -m tools.pytorch_versions

test-cuda: dev
	$(DEV) $(PYTHON) -m tools.cuda
	$(DEV) pytest tests/runtime/test_hadamard*.py tests/runtime/test_staging.py tests/runtime/test_proof.py

test-unit: dev
	$(DEV) pytest -n auto --maxprocesses 8 --dist worksteal -m "not slow and not playbooks" tests/unit tests/switches tests/released

test-slow: dev
	@LAB_TESTS=slow $(PYTHON) -m lab test-tools
	$(DEV) pytest -m "slow and not arm"

test-arm: dev
	@LAB_TESTS=arm $(PYTHON) -m lab test-tools
	$(DEV) pytest -m arm

# Each is a molecule scenario, or some of the default scenario's slow tests.
SCENARIOS := monitor vms routed managers switches probes faults offline mlnx_ofed cuda rocky debian11 debian13 pytorch
FILES_OF_jobs := test_jobs or test_hadamard or test_datapaths or test_proof or test_rails
FILES_OF_kills := test_a_rerun_after_a_kill or test_two_runs_at_once or test_lab
FILES_OF_upgrades := (test_life_cycle or test_uninstall) and not ($(FILES_OF_kills))
FILES_OF_mishaps := test_mishaps or test_secrets or test_collection
LAB_PARTS := $(addprefix test-lab-,jobs kills upgrades mishaps $(SCENARIOS))

$(LAB_PARTS): test-lab-%: lab-possible dev
	@LAB_TESTS=slow $(PYTHON) -m lab test-tools
	$(DEV) $(if $(FILES_OF_$*),LAB_TESTS=slow LAB_FILES='$(FILES_OF_$*)' molecule test,\
		LAB_TESTS='slow or not slow' molecule test --scenario-name $*)

test-all: test test-slow test-pytorch test-cuda test-arm $(LAB_PARTS)

clean:
	rm -rf build/report build/logs

distclean: $(if $(wildcard build/lab),lab-down)
	[ ! -d build ] || find build -mindepth 1 -maxdepth 1 ! -name switches ! -name jobs -exec rm -rf {} +
	rm -rf .tools .venv
	@rmdir build 2>/dev/null || [ ! -d build ] || echo "The switches' backups and the fetched jobs stay, in build/."

controller:
	@sh tools/bootstrap.sh

lab-possible:
	@sh lab/possible.sh
