package initproc

import (
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
	"cordon/internal/linux/terminal"
)

// prepareGroup returns the group for the command to join, or 0. If the command is to
// have the terminal at once, the signal watcher must be there before it.
func (p *process) prepareGroup() int {
	if p.jail.Terminal.Foreground {
		p.watchSignals()
	}
	if p.watcher != nil {
		p.group = p.watcher.pid
	}
	return p.group
}

// watchSignals may fail: the caller's script then misses Ctrl-C, and nothing else.
func (p *process) watchSignals() {
	if p.jail.Terminal.WatchSignals && p.watcher == nil {
		p.watcher, _ = startSignalWatcher(p.group)
	}
}

func (p *process) takeTerminal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchSignals()
	if terminal.SetForeground(p.tty, p.holder) != nil {
		_ = terminal.SetForeground(p.tty, p.group)
	}
}

// foregroundGroup is above 0 only if a group in the jail holds the terminal.
func (p *process) foregroundGroup() int {
	group := terminal.Foreground(p.tty)
	// In a PID namespace, a group outside has no number.
	if !p.landlockOnly || group == p.group {
		return group
	}
	// The group's leader may be gone, so any member will do.
	for _, entry := range linux.List("/proc") {
		pid, notPID := strconv.Atoi(entry.Name())
		if notPID != nil {
			continue
		}
		if in, err := unix.Getpgid(pid); err == nil && in == group && linux.IsDescendant(pid) {
			return group
		}
	}
	return 0
}
