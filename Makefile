# Short names for the usual commands. docs/contributing.md describes them.

BUILD ?= build
JOBS ?= $(shell nproc)
# 1 makes an error of a compiler warning, and of a test that is skipped but not for a missing GPU.
STRICT ?= 0
# 0 installs nothing.
INSTALL ?= 1

PROMPT ?= The best way to join two pieces of wood is
GPT2_FLAGS ?=

export JOBS STRICT
# Lets a wheel's build, in another folder, reuse what this one has compiled.
export CCACHE_BASEDIR ?= $(CURDIR)
NEED = $(if $(filter 0,$(INSTALL)),true,scripts/install-deps.sh)
CONFIGURE_FLAGS = -DTENON_WERROR=$(STRICT)
WITH_MINIMAL = TENON_PLUGIN_PATH="$(abspath $(BUILD))/examples/libtenon_minimal.so$${TENON_PLUGIN_PATH:+:$$TENON_PLUGIN_PATH}"

.PHONY: build configure run sdks test package test-install gpt2 linters lint sanitize fuzz bench
.PHONY: generate abi-check abi-pin abi-release gpu-bundle clean
.NOTPARALLEL:

build: configure
	cmake --build "$(BUILD)" -j $(JOBS)

configure:
	@$(NEED) build
	cmake --preset release -B "$(BUILD)" $(CONFIGURE_FLAGS)

run: build
	$(WITH_MINIMAL) "$(BUILD)/bin/tenon" demo

sdks:
	@$(NEED) sdks

test: sdks build
	scripts/fetch-gpt2.sh
	tools/scripts/run-tests.sh "$(BUILD)"

package: configure
	@$(NEED) package
	cmake --build "$(BUILD)" -j $(JOBS) --target tenon_installed
	rm -f -- "$(BUILD)"/packages/tenon_*.deb "$(BUILD)"/packages/tenon-*.tar.gz
	cpack --config "$(BUILD)/CPackConfig.cmake"

FROM ?= tree deb tarball fetch wheel git
PIP_FROM = $(filter wheel git,$(FROM))
test-install: $(if $(PIP_FROM),sdks) package
	for from in $(filter-out $(PIP_FROM),$(FROM)); do \
	  tools/scripts/test-linking.sh "$(BUILD)" $$from || exit; \
	done
	for from in $(PIP_FROM); do tools/scripts/test-install.sh $$from || exit; done

# The prompt goes through the environment, so that neither make nor the shell reads it as code.
# The minimal plugin is loaded only when named, as it would otherwise be chosen before the host.
unexport PROMPT
gpt2: export TENON_GPT2_PROMPT := $(value PROMPT)
gpt2: build
	scripts/fetch-gpt2.sh
	$(if $(findstring minimal,$(GPT2_FLAGS) $(TENON_DEVICE)),$(WITH_MINIMAL)) \
	  "$(BUILD)/bin/tenon-gpt2" $(GPT2_FLAGS) -- "$$TENON_GPT2_PROMPT"

linters:
	@$(NEED) lint

lint: linters configure
	tools/scripts/lint.sh "$(BUILD)"

generate: linters
	python3 -B tools/generate/main.py
	$(MAKE) abi-pin

abi-check abi-pin abi-release: abi-%: configure
	@$(NEED) abi
	cmake --build "$(BUILD)" -j $(JOBS) --target tenon_list_operators
	python3 -B tests/abi/main.py $* "$(BUILD)"

sanitize: configure
	tools/scripts/sanitize.sh asan "$(BUILD)-asan" $(CONFIGURE_FLAGS)
	tools/scripts/sanitize.sh tsan "$(BUILD)-tsan" $(CONFIGURE_FLAGS)

fuzz:
	@$(NEED) fuzz
	loader/fuzz/run.sh "$(BUILD)/fuzz"

bench: sdks build
	@$(NEED) bench
	python3 tools/bench/run.py "$(BUILD)" $(if $(ROWS),--rows $(ROWS)) \
	  $(if $(SETTINGS),--settings $(SETTINGS))

gpu-bundle: build
	tools/scripts/gpu-bundle.sh "$(BUILD)"

# Only a folder that CMake made is removed, whatever BUILD says.
clean:
	@for folder in "$(BUILD)" "$(BUILD)-asan" "$(BUILD)-tsan"; do \
	  if [ -f "$$folder/CMakeCache.txt" ] && [ ! -f "$$folder/CMakeLists.txt" ]; then \
	    echo "Removing $$folder"; rm -rf -- "$$folder"; \
	  fi; \
	done
