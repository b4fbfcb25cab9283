version: "2"

run:
  build-tags: [libseccomp, programs, agent, dist, peers, qemu]

linters:
  enable: [bodyclose, depguard, errorlint, exhaustive, forbidigo, gocritic, lll, misspell, nilerr, revive, unconvert, unparam]
  settings:
    # The import rules of docs/architecture.md. A "$" ends a path, which is otherwise a prefix.
    depguard:
      rules:
        init:
          files: ['**/internal/initproc/**', '!$test']
          list-mode: strict
          allow:
            - $gostd
            - cordon/internal/fault$
            - cordon/internal/initproc
            - cordon/internal/linux
            - cordon/internal/spec$
            - cordon/internal/wire$
            - cordon/landlock$
            - cordon/seccomp$
            - github.com/opencontainers/runc/libcontainer/
            - github.com/sirupsen/logrus$
            - golang.org/x/sys/unix$
          deny:
            - {pkg: net/http, desc: the privileged code reads none of the jail's traffic}
        # What init imports must not bring the rest along.
        leaves:
          files: ['**/internal/{fault,linux,spec,text,wire}/**', '**/landlock/**', '**/seccomp/**', '!$test']
          list-mode: lax
          allow:
            - cordon/internal/fault$
            - cordon/internal/linux$
            - cordon/internal/text$
            - cordon/internal/wire$
            - cordon/landlock$
            - cordon/seccomp
          deny:
            - {pkg: cordon/, desc: init imports this package}
            - {pkg: net/http, desc: init imports this package}
        planner:
          files: ['**/internal/plan/**', '**/internal/proxy/{endpoint,policy}/**', '!$test']
          list-mode: lax
          deny:
            - {pkg: cordon/internal/control, desc: the planner opens no listener}
            - {pkg: cordon/internal/proxy$, desc: the planner opens no listener}
            - {pkg: cordon/internal/proxy/mitm, desc: the planner opens no listener}
            - {pkg: net/http, desc: the planner opens no listener}
        only-jail-joins-them:
          files: ['!**/jail/*.go', '!**/internal/{gvisor,initproc,supervisor}/**', '!**/test/**']
          list-mode: lax
          deny:
            - {pkg: cordon/internal/initproc, desc: start a jail through package jail}
            - {pkg: cordon/internal/supervisor, desc: start a jail through package jail}
        supervisor:
          files: ['**/internal/supervisor/**', '!$test']
          list-mode: lax
          deny:
            - {pkg: cordon/internal/initproc, desc: only package spec passes between them}
    lll:
      line-length: 140
      tab-width: 4
    misspell:
      # The tests of a misspelled profile.
      ignore-rules: [defualt]
    exhaustive:
      default-signifies-exhaustive: true
    errcheck:
      # Nothing that is closed this way holds unwritten data.
      exclude-functions:
        - golang.org/x/sys/unix.Close
        - (*os.File).Close
        - (*os.Root).Close
        - (io.Closer).Close
        - (net.Listener).Close
        - (net.Conn).Close
        - (*net.conn).Close
        - (*net.TCPListener).Close
        - (*net.UnixListener).Close
        - (*io.PipeWriter).Close
        - (io.ReadCloser).Close
        - (*debug/elf.File).Close
        - os.RemoveAll
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      forbid:
        - pattern: '\.BestEffort$'
          msg: it can enforce nothing and still succeed
        - pattern: '^os\.Exit$'
          msg: only main exits
  exclusions:
    rules:
      - path: '^(cmd/cordon/main\.go|test/probe/)'
        text: 'os\.Exit'
      - path: '_test\.go$'
        linters: [lll]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [cordon]
