package profiles

import "cordon/internal/fault"

// The key "namespaces" stands at the top of the user's own file, and in no profile. So no project can
// reach it, by extending one of the user's profiles or by taking its name.

const hintOptIn = "write namespaces = false in your own ~/.config/cordon/profiles.toml, above the first [table]; " +
	"for one run, add --no-namespaces"

func (f *file) readNamespaces(v value) error {
	f.namespacesAt = v.at
	return boolean(&f.namespaces)(v)
}

// takeNamespaces is called when only the user's own file has been read.
func (s *Stack) takeNamespaces() {
	own := s.files[0]
	s.policy.NoNamespaces = own.namespaces != nil && !*own.namespaces
	own.namespaces = nil
}

// checkNoNamespaces refuses the key in any file that it has not been taken from.
func (s *Stack) checkNoNamespaces() error {
	for _, f := range s.files {
		if f.namespaces != nil {
			return fault.New("remove it; for the weaker jail, "+hintOptIn, "%s: only your own config can set namespaces", f.namespacesAt)
		}
	}
	return nil
}

// checkNamespacesIsNotIn catches the key where a line that is added to the end of a file lands.
func checkNamespacesIsNotIn(profile value) error {
	for _, key := range []string{"namespaces", "no_namespaces", "no-namespaces"} {
		if v := profile.child(key); v.raw != nil {
			return v.errorf(hintOptIn, "%s is no setting of a profile", key)
		}
	}
	return nil
}
