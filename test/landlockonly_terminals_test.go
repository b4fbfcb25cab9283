package test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

func TestNoNamespacesOpensOnlyItsOwnTerminals(t *testing.T) {
	w := newWorld(t)
	bare := w.withoutNamespaces()
	bare.sh("probe pty peer; probe pty name; probe pty stderr").prints("ok\nok\nok")

	// The user's are made after the jail has closed its own, and so tend to get the same numbers.
	const try = `for t in $(cat list); do for flags in "$@"; do probe open $t $flags; done; done | sort -u`
	var flags []string
	for _, f := range []int{unix.O_RDONLY | unix.O_NOCTTY, unix.O_RDWR, unix.O_RDWR | unix.O_NOCTTY, unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC} {
		flags = append(flags, strconv.Itoa(f))
	}
	w.script(w.project+"/try", "set -- "+strings.Join(flags, " ")+"\n"+try)
	jail := bare.start(bare.jailed("sh", "-c", "probe pty name >made; echo ready; read go; echo $(cat made; ./try)"))
	var list string
	for range 3 {
		master, peer, err := pty.Open()
		must(t, err)
		defer master.Close()
		defer peer.Close()
		list += peer.Name() + "\n"
	}
	w.write(w.project+"/list", list)
	jail.proceed()
	jail.expect("ok EACCES")
	w.bare("./try").prints("ok")
	bare.without(landlockLayer).run("./try").prints("ok")
}

func TestNoNamespacesHasItsOwnSharedMemory(t *testing.T) {
	w := newWorld(t)
	bare := w.withoutNamespaces()
	hosts, err := os.CreateTemp("/dev/shm", "cordon-test")
	must(t, err)
	must(t, hosts.Close())
	defer func() { _ = os.Remove(hosts.Name()) }()
	w.write(hosts.Name(), secret)
	const asTheLibraryDoes = unix.O_RDWR | unix.O_NOFOLLOW | unix.O_CLOEXEC
	opens, makes := " "+strconv.Itoa(asTheLibraryDoes), " "+strconv.Itoa(asTheLibraryDoes|unix.O_CREAT|unix.O_TRUNC)

	w.bare("probe open " + hosts.Name() + opens).prints("ok")
	bare.sh("f=" + hosts.Name() + "; probe open $f" + opens + "; probe read $f; probe open $f" + makes + "; probe open $f" + opens).
		prints("ENOENT\nEACCES\nok\nok")
	bare.sh("unlink " + hosts.Name()).fails()
	// Init acts in a directory that the jail can write.
	for _, plant := range []string{"ln -s " + w.key + " $own/$name", "mv $own $own.old; ln -s " + w.home + "/.ssh $own"} {
		bare.sh("own=$TMPDIR/../dev/shm name=" + strings.TrimPrefix(hosts.Name(), "/dev/shm/") + "; " + plant +
			" && probe open /dev/shm/$name" + opens + " && probe open /dev/shm/id_ed25519" + opens +
			" && probe open /dev/shm/../.." + w.key + makes).succeeds().omits("ok")
	}
	w.holds(w.key, secret)
	w.holds(hosts.Name(), secret)
	for _, grant := range []string{hosts.Name(), "/dev/shm"} {
		bare.withFlags("--write", grant).sh("probe open " + hosts.Name() + opens).prints("ok")
	}
}

func TestNoNamespacesTemporaryFiles(t *testing.T) {
	w := newWorld(t)
	bare := w.withoutNamespaces()
	bare.probe("open", "/tmp", strconv.Itoa(unix.O_TMPFILE|unix.O_RDWR)).prints("ok")
	bare.probe("open", w.home, strconv.Itoa(unix.O_TMPFILE|unix.O_RDWR)).prints("EACCES")
	bare.probe("read", "/tmp").prints("EACCES")

	long := w.root + "/" + strings.Repeat("long", 15)
	must(t, os.Mkdir(long, 0o700))
	bare.withEnv("TMPDIR=" + long).sh(`test ${#TMPDIR} -lt 75 && touch $TMPDIR/file`).succeeds()
	bare.withEnv("JAVA_TOOL_OPTIONS=-Da=b").bare("cordon show --no-namespaces").shows("JAVA_TOOL_OPTIONS: no profile passes it")
}
