# A thin front for CMake. Each target first installs what it lacks.
.PHONY: all demo wheel test lint clean

all:
	@scripts/setup build
	cmake --preset release
	cmake --build --preset release

demo:
	@scripts/setup build demo
	@$(MAKE) --no-print-directory all
	@scripts/demo

wheel:
	@scripts/wheel

test:
	@scripts/setup build demo test
	cmake --preset test $(CMAKE_FLAGS)
	cmake --build --preset test
	@scripts/test

lint:
	@scripts/setup build test lint
	cmake --preset test
	@scripts/lint

clean:
	rm -rf build build-* dist
