package linux

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// User is who starts the jail, with the environment that they start it from.
type User struct {
	UID, GID int
	Env      map[string]string
	// Home is spelled as in $HOME, and is empty if the user has none.
	Home string
	// AccountName and AccountHome are from /etc/passwd, and are empty if the user is
	// not listed there.
	AccountName, AccountHome string
	// Passwd is the text of /etc/passwd.
	Passwd string
}

// CurrentUser describes this process's user. A nil environ means its own.
func CurrentUser(environ []string) User {
	if environ == nil {
		environ = os.Environ()
	}
	u := User{UID: os.Geteuid(), GID: os.Getegid(), Env: make(map[string]string, len(environ))}
	for _, pair := range environ {
		if name, value, ok := strings.Cut(pair, "="); ok {
			u.Env[name] = value
		}
	}
	// Not os/user: with cgo it would load the host's name service modules.
	passwd, _ := os.ReadFile("/etc/passwd")
	u.Passwd = string(passwd)
	uid := strconv.Itoa(u.UID)
	for line := range strings.Lines(u.Passwd) {
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[2] == uid {
			u.AccountName, u.AccountHome = fields[0], fields[5]
			break
		}
	}
	for _, home := range []string{u.Env["HOME"], u.AccountHome} {
		if filepath.IsAbs(home) {
			u.Home = filepath.Clean(home)
			break
		}
	}
	return u
}

// Getenv is the environment that paths are expanded in.
func (u User) Getenv(name string) string {
	if name == "HOME" {
		return u.Home
	}
	return u.Env[name]
}

// Dir returns the directory that a variable such as XDG_CONFIG_HOME names, or
// else its default under home. It is empty if there is neither.
func (u User) Dir(variable, underHome string) string {
	if dir := u.Env[variable]; filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	if u.Home == "" {
		return ""
	}
	return filepath.Join(u.Home, underHome)
}

// Homes returns the real paths of the user's home directories: $HOME can be
// changed, and the account's own home is no less private for that.
func (u User) Homes(r *Resolver) (homes []string) {
	for _, home := range []string{u.Home, u.AccountHome} {
		if filepath.IsAbs(home) {
			file, _ := r.Resolve(home)
			homes = append(homes, file.Path)
		}
	}
	return homes
}
