package spec

import (
	"errors"

	"golang.org/x/sys/unix"

	"cordon/internal/linux"
)

// Step is a stage of starting a jail, worded to head an error message.
type Step string

// The steps.
const (
	StepNamespaces Step = "create namespaces"
	StepPrepare    Step = "prepare init"
	StepRoot       Step = "create the jail's root"
	StepScratch    Step = "create the jail's temporary home"
	StepProc       Step = "mount a fresh /proc"
	StepMount      Step = "build the jail's file system"
	StepLoopback   Step = "bring up the jail's loopback"
	StepNetwork    Step = "set up the jail's network"
	StepPrivileges Step = "drop privileges"
	StepLandlock   Step = "apply Landlock"
	StepSeccomp    Step = "apply seccomp"
	StepDirectory  Step = "enter the working directory"
	StepLayers     Step = "mount a cache or state"
	StepReview     Step = "put an overlay over the workspace"
	StepLimits     Step = "limit processes"
	StepNotify     Step = "follow the jail's system calls"
	StepRestore    Step = "restore a protection that the host knocked off"
	StepGVisor     Step = "start gVisor"
	StepFind       Step = "find the command"
	StepExec       Step = "execute the command"
)

type stepError struct {
	step Step
	err  error
}

func (e *stepError) Error() string { return string(e.step) + ": " + e.err.Error() }
func (e *stepError) Unwrap() error { return e.err }

// Failed names the step in an error, unless a narrower one is named already. It passes nil through.
func (s Step) Failed(err error) error {
	if err == nil {
		return nil
	}
	if inner, named := errors.AsType[*stepError](err); named {
		return inner
	}
	return &stepError{s, err}
}

// Failure flattens an error, so that it can cross from init to the supervisor.
func Failure(err error) Event {
	named, _ := errors.AsType[*stepError](StepPrepare.Failed(err))
	e := Event{Kind: Failed, Step: named.step, Message: named.err.Error()}
	if named.step == StepNamespaces {
		e.Message = linux.Cause(named.err).Error()
	}
	e.Errno, _ = errors.AsType[unix.Errno](err)
	return e
}

// Err undoes Failure.
func (e Event) Err() error { return &stepError{e.Step, flatError{e.Message, e.Errno}} }

type flatError struct {
	message string
	errno   unix.Errno
}

func (e flatError) Error() string { return e.message }
func (e flatError) Unwrap() error { return e.errno }
