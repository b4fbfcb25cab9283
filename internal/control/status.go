package control

import (
	"context"
	"encoding/json"
	"time"
)

const verbStatus Verb = "status"

// Status is a running jail, as "cordon ps" shows it. Its JSON is a promise.
type Status struct {
	ID        string    `json:"id"`
	Workspace string    `json:"workspace"`
	Project   string    `json:"project"`
	Command   []string  `json:"command"`
	Started   time.Time `json:"started"`
	State     State     `json:"state"`
	// PID is the supervisor's.
	PID       int    `json:"pid"`
	Isolation string `json:"isolation,omitempty"`
	Label     string `json:"label"`
	Network   string `json:"network"`
	Ports     []Port `json:"ports"`
	// Denials counts those of the network that still stand.
	Denials int `json:"denials"`
}

// State says whether a jail answers.
type State string

// The states.
const (
	Running   State = "running"
	Suspended State = "suspended"
)

// Port is one in the jail on which a server listens, or that is published.
type Port struct {
	Jail int `json:"jail"`
	// Host is nil unless it is published.
	Host *int `json:"host"`
}

// AddStatus adds the verb "status", whose result is JSON.
func (r Routes) AddStatus(status func() Status) {
	r[verbStatus] = func(context.Context, *Call) (string, error) {
		data, err := json.Marshal(status())
		return string(data), err
	}
}

// Status asks the jail.
func (j Jail) Status() (s Status, err error) {
	answer, err := j.Ask(Request(verbStatus))
	if err != nil {
		return s, err
	}
	err = json.Unmarshal([]byte(answer), &s)
	return s, err
}
