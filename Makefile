PREFIX  ?= /usr/local
DESTDIR ?=
GO      ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

export CGO_ENABLED = 0

.PHONY: build run install test test-programs test-agent test-race test-kernels lint generate check-generated bench clean

build:
	$(GO) build -trimpath -ldflags '-s -w -X main.stamp=$(VERSION)' -o bin/cordon ./cmd/cordon

# CMD reaches the jailed shell as typed: make must not expand it, and no shell
# outside the jail may see it.
unexport CMD
run: export JAILED_COMMAND := $(value CMD)
run: build
	@if [ -n "$$JAILED_COMMAND" ]; then set -- sh -c "$$JAILED_COMMAND"; fi; exec bin/cordon run -- "$$@"

install: build
	install -D -m 755 bin/cordon '$(DESTDIR)$(PREFIX)/bin/cordon'

test:
	$(GO) test -count=1 ./...

# Needs bash, bundle, cargo, curl, gdb, a JDK, mvn, npm, PostgreSQL, python3 with venv, script,
# ssh, sshd, strace and tmux.
test-programs:
	$(GO) test -count=1 -tags programs -run '^TestProgram' ./test

# Needs npm, with which it installs Claude Code into a temporary directory.
test-agent:
	$(GO) test -count=1 -tags agent -run '^TestAgent' ./test

# Needs Debian on amd64, with busybox-static, cpio, dbus, qemu-system-x86 and systemd.
test-kernels: bin/kernel
	KERNEL='$(CURDIR)/bin/kernel' $(GO) test -count=1 -tags qemu -run '^TestQEMU' ./test

bin/kernel:
	mkdir -p bin
	cd bin && apt-get download "$$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/ *Depends: //p')"
	dpkg -x bin/linux-image-*.deb bin/kernel
	rm bin/linux-image-*.deb

# Needs a C compiler. The binary under test is built with the detector too.
test-race:
	CGO_ENABLED=1 $(GO) test -count=1 -race ./...

# The next three need libseccomp's headers and a C compiler.
lint:
	CGO_ENABLED=1 $(GO) vet -tags libseccomp,programs,agent,qemu ./...
	CGO_ENABLED=1 golangci-lint run

generate:
	CGO_ENABLED=1 $(GO) generate ./...

check-generated:
	@set -e; dir=$$(mktemp -d); trap 'rm -r "$$dir"' EXIT; \
	CGO_ENABLED=1 $(GO) run -tags libseccomp ./seccomp/internal/generate "$$dir"; \
	diff -r "$$dir/filters" seccomp/filters; \
	for file in "$$dir"/*.go; do diff "$$file" seccomp/; done; \
	echo 'the embedded filters match their tables'

# Needs bubblewrap; and npm, socat and ripgrep for sandbox-runtime.
bench: build
	$(GO) run ./internal/bench bin/cordon

clean:
	rm -rf bin
