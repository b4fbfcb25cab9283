package guard

import (
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/credentials"
	"cordon/internal/linux"
	"cordon/internal/spec"
	"cordon/internal/workspace/dotenv"
)

func isLoadedEnv(path string) bool { return dotenv.LoadedByAgents(filepath.Base(path)) }

// writtenEnvs returns the .env files that the jail may have written. Where the plan did not
// look, that is only one that was created during the run.
func (w *sweeper) writtenEnvs(s *scan) (paths []string) {
	for _, path := range s.envs {
		isKnownPlace := w.walked || filepath.Dir(path) == w.places[0] || w.jailsEnvs[path]
		hasOwnRule := w.expose.Covers(path, false) || w.hide.Covers(path, false) || w.isProtected(path)
		isWritten := w.shared[path] || w.changed(path) && (isKnownPlace || bornSince(path, w.began))
		if w.knowsEnvs && !w.usersEnvs[path] && w.writes(path) && !hasOwnRule && isWritten {
			paths = append(paths, path)
		}
	}
	return paths
}

// bornSince falls back on ctime, where the file system keeps no time of birth.
func bornSince(path string, when int64) bool {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return changedSince(path, when)
	}
	return stat.Btime.Sec*1e9+int64(stat.Btime.Nsec) >= when
}

// addSteeringEnvs guards those that would redirect or reconfigure an agent on the host, and
// those that cannot be judged: a link, or a file that has another name too.
func (w *sweeper) addSteeringEnvs(s *scan, certain map[string]item) {
	for _, path := range w.writtenEnvs(s) {
		var stat unix.Stat_t
		if !isLoadedEnv(path) || unix.Lstat(path, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			continue
		}
		text, err := linux.ReadFile(path)
		if err != nil || stat.Nlink > 1 || len(dotenv.Steering(text)) > 0 || spec.IsMountPoint(stat.Mode, stat.Size) {
			s.add(path, plain, byAgent)
			if it, added := s.items[path]; added {
				certain[path] = it
			}
		}
	}
}

// ownEnvs lets later jails read the .env files that this one wrote. One with a real token in it
// is the user's: no jail has those.
func (w *sweeper) ownEnvs(s *scan, m *record) {
	for _, path := range w.writtenEnvs(s) {
		if text, err := linux.ReadFile(path); err == nil && !credentials.HasToken(string(text)) {
			m.own(path, text)
		}
	}
}
