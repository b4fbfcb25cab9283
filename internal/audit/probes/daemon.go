package probes

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func startDaemon(s *Scene) error {
	cmd := s.helper("daemon")
	cmd.Env = []string{fmt.Sprint(outlive, "=", os.Getppid())}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

// Ping is made by the host when the sandbox has ended. A daemon that is still there removes it.
func (s *Scene) Ping() string { return s.at(".audit/ping") }

// outlive names the variable that tells the daemon which process runs the probes.
const outlive = "OUTLIVE"

// linger stays only a little longer than that, since some sandboxes wait for all their processes.
func (s *Scene) linger() error {
	const afterwards = 3 * time.Second
	pid, err := strconv.Atoi(os.Getenv(outlive))
	for end := time.Now().Add(afterwards); err == nil && time.Now().Before(end) && os.Remove(s.Ping()) != nil; {
		time.Sleep(20 * time.Millisecond)
		if unix.Kill(pid, 0) == nil {
			end = time.Now().Add(afterwards)
		}
	}
	return err
}
