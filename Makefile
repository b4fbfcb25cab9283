PREFIX  ?= /usr/local
DESTDIR ?=
GO      ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

export CGO_ENABLED = 0

.PHONY: build run install dist test test-dist test-git test-programs test-toolchains test-agents test-peers test-suites test-load test-race test-kernels test-arm64 fuzz lint generate check-generated bench bench-details clean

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

# Needs GNU tar. RELEASE overrides the version, which is otherwise the commit's tag.
NFPM ?= bin/nfpm
dist: $(NFPM)
	rm -rf dist
	sh packaging/dist.sh '$(abspath $(NFPM))' dist

bin/nfpm:
	GOBIN='$(CURDIR)/bin' $(GO) install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.46.3

test:
	$(GO) test -count=1 -timeout 30m ./...

# The tests that a newer git adds to, as with reftable. They use the git in GIT_BIN. By default that is conda-forge's, which needs micromamba.
WITH_GIT = ^Test(GitDoesTheSame|GitOver|Guarantee34PushOverHTTPS|Guarantee35|Undo|CommitsArrive|Worktree|FiveWorktrees|BranchIs|OwnersMoves)
GIT_BIN ?= $(CURDIR)/bin/git/bin
test-git: $(GIT_BIN)
	PATH='$(GIT_BIN)':"$$PATH" $(GO) test -count=1 -run '$(WITH_GIT)' ./test
	PATH='$(GIT_BIN)':"$$PATH" $(GO) test -count=1 ./internal/git/...

$(CURDIR)/bin/git/bin:
	micromamba create -q -y -p $(@D) -c conda-forge git

# Needs bash, bundle, cargo, curl, gdb, gh, git-lfs, a JDK, mvn, npm, PostgreSQL, pre-commit, python3 with venv and dotenv,
# script, ssh, sshd, strace and tmux.
LOADERS ?= $(CURDIR)/bin/loaders
test-programs: $(LOADERS)
	LOADERS='$(LOADERS)' $(GO) test -count=1 -tags programs -run '^TestProgram' ./test

# Without scripts, since lefthook's would install its hooks in this repository.
$(CURDIR)/bin/loaders: Makefile
	npm install --prefix $@ --ignore-scripts --no-audit --no-fund --loglevel=error vite@6.4.6 vitest@3.2.4 dotenv@17.2.3 \
		husky@9.1.7 lefthook@2.3.3
	touch $@

# Needs curl, a JDK, mvn, npm and python3 with pip; and micromamba, to install the rest.
TOOLCHAINS ?= $(CURDIR)/bin/toolchains
test-toolchains: $(TOOLCHAINS)
	TOOLCHAINS='$(TOOLCHAINS)' $(GO) test -count=1 -tags programs -run '^TestToolchain' ./test

# Debian's cargo is too old for a registry that demands a token. Without their dependencies, these use the system's JDK and libraries.
$(CURDIR)/bin/toolchains: Makefile
	rm -rf $@
	micromamba create -q -y -p $@ -c conda-forge --no-deps --always-copy uv=0.12.21 gradle=9.3.1 rust=1.96.0
	rm -rf $@/share/doc
	npm install --prefix $@ --no-audit --no-fund --loglevel=error pnpm@12.31.0 pnpm10@npm:pnpm@10.34.10 yarn@1.22.22 \
		berry@npm:@yarnpkg/cli-dist@4.19.0 bun@1.5.0
	touch $@

# 200 jails at once need that many inotify instances (sysctl fs.inotify.max_user_instances).
test-load:
	$(GO) test -count=1 ./test -run ^TestLoad -at-once 200 -in-a-row 5000

# Needs bash-completion, dpkg, fish, man, rpm and zsh. It tests the last commit.
test-dist: bin/nfpm
	$(GO) test -count=1 -timeout 20m -tags dist -run '^TestDist' ./test

# Needs curl, gh, jq, npm, ssh-keygen and tmux.
test-agents: bin/agents
	AGENTS='$(CURDIR)/bin/agents' $(GO) test -count=1 -tags agent -run '^TestAgent[A-Z]' ./test

bin/agents: Makefile
	npm install --prefix $@ --no-audit --no-fund --loglevel=error @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 \
		@google/gemini-cli@0.72.0 opencode-ai@1.19.5 @github/copilot@1.0.102 @anthropic-ai/sandbox-runtime@0.0.78 \
		@modelcontextprotocol/server-filesystem@2026.8.31
	touch $@

# Needs Debian, with bubblewrap, chromium, firejail, runc, runsc and uidmap; and a user with an account.
test-peers: bin/apparmor
	APPARMOR='$(CURDIR)/bin/apparmor' $(GO) test -count=1 -tags peers -run '^TestPeers' ./test

# Needs root, bubblewrap, iproute2, libpython3.11-testsuite and stress-ng. SUITES='-h' lists the flags.
test-suites: build
	$(GO) run ./internal/tools/suites $(SUITES) bin/cordon

# AppArmor 4's parser, from Debian 13, with the C library that it needs.
bin/apparmor:
	sh testdata/unpack-debian.sh $@ trixie apparmor libc6

# Needs Debian 12 on amd64, with busybox-static, cpio, dbus, qemu-system-x86 and systemd.
# TESTS is a pattern of tests, which the guests then run and do nothing else.
KERNELS ?= 6.1 6.12
test-kernels: $(KERNELS:%=bin/linux-%) | bin/apparmor
	KERNELS='$(abspath $^)' APPARMOR='$(CURDIR)/bin/apparmor' $(GO) test -count=1 -timeout 150m -tags qemu -run '^TestQEMU' ./test

# Needs binutils and qemu-system-arm too.
test-arm64:
	$(MAKE) test-kernels KERNELS=arm64

bin/linux-arm64:
	sh testdata/qemu/unpack-arm64.sh $@

bin/linux-6.1: IMAGE = linux-image-cloud-amd64
bin/linux-6.12: IMAGE = linux-image-6.12-cloud-amd64
bin/linux-%:
	sh testdata/unpack-debian.sh $@ '' "$$(apt-cache depends $(IMAGE) | sed -n 's/ *Depends: //p')"

# Needs a C compiler. The binary under test is built with the detector too. RUN and PACKAGES pick tests.
PACKAGES ?= ./...
test-race:
	CGO_ENABLED=1 $(GO) test -count=1 -race -run '$(RUN)' $(PACKAGES)

# Go fuzzes one target at a time. FUZZTIME is a duration, or a number of inputs such as 1000x.
FUZZTIME ?= 10s
fuzz:
	@set -e; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' .); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9]*\)(.*/\1/p' "$$file"); do \
			echo "$$target"; $(GO) test "$$(dirname "$$file")" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s; \
		done; \
	done

# The next three need libseccomp's headers and a C compiler.
lint:
	CGO_ENABLED=1 $(GO) vet -tags libseccomp,programs,agent,dist,peers,qemu ./...
	CGO_ENABLED=1 golangci-lint run

generate:
	CGO_ENABLED=1 $(GO) generate ./...

check-generated:
	@set -e; dir=$$(mktemp -d); trap 'rm -r "$$dir"' EXIT; \
	CGO_ENABLED=1 $(GO) run -tags libseccomp ./seccomp/internal/generate "$$dir"; \
	diff -r "$$dir" seccomp/filters; \
	echo 'the embedded filters match their tables'

# Needs bubblewrap, firejail, npm, ripgrep, runc and socat. As root, add BENCH='-user NAME'.
bench: build bin/agents
	$(GO) run ./internal/tools/bench -packages bin/agents/node_modules $(BENCH) bin/cordon

bench-details:
	$(MAKE) bench BENCH='-details $(BENCH)'

clean:
	rm -rf bin dist
