package state

import (
	"errors"
	"slices"
)

// The hosts that the user has allowed for a project are one record:
//
//	allow RULE
const hostsKind = "hosts"

func (s Store) hostsPath(project string) string { return s.Project(project) + "/hosts" }

// Hosts returns the rules that were saved for a project. A damaged record grants none.
func (s Store) Hosts(project string) (rules []string, err error) {
	rows, err := Read(s.hostsPath(project), hostsKind)
	if errors.Is(err, ErrDamaged) {
		return nil, nil
	}
	return Values(rows, "allow"), err
}

// SetHost saves a rule, or forgets it.
func (s Store) SetHost(project, rule string, saved bool) error {
	return Update(s.hostsPath(project), hostsKind, func(rows []Row) []Row {
		rows = slices.DeleteFunc(rows, func(r Row) bool { return r.Is("allow", 1) && r[1] == rule })
		if saved {
			rows = append(rows, Row{"allow", rule})
		}
		return rows
	})
}

// ControlDir is where each jail that runs in a workspace has a socket, for "cordon allow".
func (s Store) ControlDir(root string) string { return s.Project(root) + "/relays" }
