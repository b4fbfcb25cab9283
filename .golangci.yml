version: "2"

run:
  build-tags: [libseccomp, programs, agent, dist, peers, qemu]

linters:
  enable: [bodyclose, errorlint, exhaustive, forbidigo, gocritic, misspell, nilerr, revive, unconvert, unparam]
  settings:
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

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [cordon]
