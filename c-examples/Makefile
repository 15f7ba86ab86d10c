# make                         builds rsm, and the examples into build/
# make check                   runs them on the simulator
# make valgrind                the same, under valgrind
# make check BUILT=FOLDER      takes rsm and librsm.so from FOLDER instead of running cargo

OUT ?= build
CFLAGS ?= -O2 -g
STRICT = -std=c99 -D_POSIX_C_SOURCE=200809L -pedantic -Wall -Wextra -Werror -I../include
HEADERS = $(wildcard ../include/*.h) example.h
PROGRAMS = $(OUT)/discover $(OUT)/embed $(OUT)/greet $(OUT)/sa_query
PLUGINS = $(OUT)/receiver.so $(OUT)/router.so $(OUT)/service.so $(OUT)/transport.so \
	$(OUT)/wrapper.so
VALGRIND = valgrind --quiet --error-exitcode=99 --fair-sched=yes --leak-check=full \
	--show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect

.PHONY: all check valgrind library clean
all: $(OUT)/manager $(PROGRAMS) $(PLUGINS) library

check: all
	./check $(OUT)

valgrind: all
	./check $(OUT) $(VALGRIND)

# Programs look for the library by its soname, beside themselves.
library: | $(OUT)
ifndef BUILT
	cargo build --release --manifest-path ../Cargo.toml -p rsm -p rsm-capi
BUILT = $(or $(CARGO_TARGET_DIR),../target)/release
endif

$(OUT)/librsm.so.1: library
	ln -sf "$$(realpath -e "$(BUILT)/librsm.so")" $@
	ln -sf "$$(realpath -e "$(BUILT)/rsm")" $(OUT)/rsm

$(OUT)/manager: manager.c $(HEADERS) | $(OUT)/librsm.so.1
	$(CC) $(STRICT) $(CFLAGS) $< -o $@ -ldl -Wl,-rpath,'$$ORIGIN'

$(PROGRAMS): $(OUT)/%: %.c $(HEADERS) | $(OUT)/librsm.so.1
	$(CC) $(STRICT) $(CFLAGS) $< -o $@ $(OUT)/librsm.so.1 -Wl,-rpath,'$$ORIGIN'

# A plugin needs only the header.
$(PLUGINS): $(OUT)/%.so: %.c ../include/rsm.h | $(OUT)
	$(CC) $(STRICT) $(CFLAGS) -shared -fPIC -pthread $< -o $@

$(OUT):
	mkdir -p $@

clean:
	rm -rf build
