package terminal

import (
	"errors"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// Jail is what a Job controls.
type Jail interface {
	// Signal signals the command, or its whole process group.
	Signal(sig unix.Signal, group bool)
	// TakeTerminal puts the jail in the terminal's foreground.
	TakeTerminal()
}

// Job acts for the jail in the shell's job. Its methods belong to one goroutine.
type Job struct {
	// Signals delivers what Handle must be given.
	Signals chan os.Signal

	terminal Terminal
	jail     Jail
	// lent is true while the jail has the terminal.
	lent bool
	// stopped is true while the command is.
	stopped bool
	// stopAsked is true from a stop signal to this process until it stops.
	stopAsked bool
}

// NewJob starts catching signals. If lent, the jail will start in the foreground.
func NewJob(t Terminal, jail Jail, lent bool) *Job {
	j := &Job{Signals: make(chan os.Signal, 32), terminal: t, jail: jail, lent: lent}
	for _, sig := range []os.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM,
		unix.SIGWINCH, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGCONT,
	} {
		// What nohup ignored stays ignored, here and in the command.
		if !signal.Ignored(sig) {
			signal.Notify(j.Signals, sig)
		}
	}
	return j
}

// Handle acts on a signal that this process received.
func (j *Job) Handle(received os.Signal) {
	sig, _ := received.(unix.Signal)
	switch {
	case sig == unix.SIGCONT:
		j.resume(false)
	case wantsTerminal(sig) && j.lent && j.terminal.heldByJob():
		// Another member of the pipeline has asked for the terminal back.
		j.reclaim()
		linux.SignalGroupPeers(unix.SIGCONT)
	case wantsTerminal(sig) || sig == unix.SIGTSTP:
		j.stopAsked = true
		j.jail.Signal(sig, true)
		if j.stopped {
			j.suspend(sig, false)
		}
	default:
		// A terminal sends these four to the whole group.
		j.jail.Signal(sig, sig == unix.SIGINT || sig == unix.SIGQUIT || sig == unix.SIGHUP || sig == unix.SIGWINCH)
	}
}

func wantsTerminal(sig unix.Signal) bool { return sig == unix.SIGTTIN || sig == unix.SIGTTOU }

// Stopped acts on the command's having stopped. The jail holds the terminal if
// one of its groups is in the foreground.
func (j *Job) Stopped(sig unix.Signal, holds bool) {
	j.stopped = true
	switch onTerminal := j.terminal.fd != None; {
	case wantsTerminal(sig) && (holds || j.terminal.heldByJob()):
		j.resume(true)
	case j.stopAsked, onTerminal && (holds || wantsTerminal(sig) || !j.terminal.Shared):
		j.suspend(sig, holds)
	}
	// Otherwise no shell is watching, and only the jail may know when to go on.
}

// Continued notes that the command runs again.
func (j *Job) Continued() { j.stopped = false }

// Typed passes on a signal that the terminal sent to the jail's group, and would
// have sent to this one.
func (j *Job) Typed(sig unix.Signal) { linux.SignalGroupPeers(sig) }

// suspend stops this process as the command stopped, and returns once both run.
func (j *Job) suspend(sig unix.Signal, holds bool) {
	var modes *unix.Termios
	j.lent = false
	if holds {
		modes, _ = unix.IoctlGetTermios(j.terminal.fd, unix.TCGETS)
		j.reclaim()
	}
	// The shell prompts only when the whole job has stopped.
	if j.terminal.Shared && !j.stopAsked {
		linux.SignalGroupPeers(unix.SIGTSTP)
	}
	linux.Raise(sig)
	j.stopAsked = false
	if !j.awaitContinue() && wantsTerminal(sig) {
		// No shell will ever bring this job forward. The kernel hangs up such jobs.
		j.jail.Signal(unix.SIGHUP, true)
	}
	if modes != nil && j.terminal.inForeground() {
		_ = unix.IoctlSetTermios(j.terminal.fd, unix.TCSETS, modes)
	}
	j.resume(holds)
}

// awaitContinue reports whether this process really stopped: the kernel drops
// stop signals to a group that no shell is left to continue. Signals that came
// meanwhile, as from "kill %1", reach the command before it runs again.
func (j *Job) awaitContinue() (continued bool) {
	const patience, straggle = time.Second / 2, 20 * time.Millisecond
	for timeout := time.After(patience); ; {
		select {
		case sig := <-j.Signals:
			switch {
			case sig == unix.SIGCONT && j.terminal.inForeground():
				return true
			case sig == unix.SIGCONT:
				// Go may deliver a signal that was sent first a little later.
				continued = true
				timeout = time.After(straggle)
			case sig != unix.SIGTSTP && sig != unix.SIGTTIN && sig != unix.SIGTTOU:
				j.Handle(sig)
			}
		case <-timeout:
			return continued
		}
	}
}

func (j *Job) resume(needsTerminal bool) {
	if j.terminal.LendNow() || needsTerminal && j.terminal.heldByJob() {
		j.jail.TakeTerminal()
		j.lent = true
	}
	if j.stopped || j.stopAsked {
		j.jail.Signal(unix.SIGCONT, true)
	}
	j.stopped, j.stopAsked = false, false
}

func (j *Job) reclaim() {
	_ = SetForeground(j.terminal.fd, unix.Getpgrp())
	j.lent = false
}

// Close stops catching signals.
func (j *Job) Close() { signal.Stop(j.Signals) }

// RecoverTerminal takes the terminal back from a jail whose processes are gone.
func (j *Job) RecoverTerminal() {
	if group := Foreground(j.terminal.fd); group > 1 && errors.Is(unix.Kill(-group, 0), unix.ESRCH) {
		j.reclaim()
	}
}
