// Package store knows where cordon keeps the user's files.
package store

import (
	"path/filepath"

	"cordon/internal/host"
)

// ConfigDir holds the user's own profiles. It is empty if the user has no home.
func ConfigDir(u host.User) string { return ours(u.Dir("XDG_CONFIG_HOME", ".config")) }

// ConfigFile is the user's own profile file.
func ConfigFile(u host.User) string {
	if dir := ConfigDir(u); dir != "" {
		return filepath.Join(dir, "profiles.toml")
	}
	return ""
}

// StateDir holds what one run leaves for the next.
func StateDir(u host.User) string { return ours(u.Dir("XDG_STATE_HOME", ".local/state")) }

func ours(dir string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, "cordon")
}
