//go:build programs

package test

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestProgramsMakeTerminalsWithoutNamespaces(t *testing.T) {
	w := newWorld(t).needing("script", "python3", "ruby", "tmux", "zsh").withoutNamespaces()
	for _, script := range []string{
		`script -qec 'tty | tee /dev/stderr >/dev/null' /dev/null`,
		`script -qec "zsh -fic 'tty >/dev/tty'" /dev/null`,
		`python3 -c 'import pty; pty.spawn(["tty"])'`,
		`ruby -rpty -e 'PTY.spawn("tty") { |r, _, _| puts r.gets }'`,
		`tmux new-session -d 'tty >name; tmux wait-for -S named; sleep 600' && tmux wait-for named && cat name`,
	} {
		w.sh(script).succeeds().shows("/dev/pts/")
	}
}

// A container's host can hand in a master whose number means another terminal inside.
func TestProgramForeignMasterOpensNoTerminal(t *testing.T) {
	w := newWorld(t).needing("script", "unshare")
	peer := fmt.Sprint("probe syscall ", unix.SYS_IOCTL, " 0 ", unix.TIOCGPTPEER, " ", unix.O_RDWR|unix.O_NOCTTY)
	w.script(w.project+"/inside", "cordon run -q --no-namespaces "+peer+" 0<>../other/ptmx 2>&1 | cat")
	w.script(w.project+"/host", `mkdir ../other && for dir in ../other /dev/pts; do mount -t devpts -o ptmxmode=666 devpts $dir; done &&
		script -qec "tty; ./inside" /dev/null`)
	w.bare("unshare -Urm ./host").shows("/dev/pts/0").shows("EACCES")
}

func TestProgramsMakeTemporaryFilesWithoutNamespaces(t *testing.T) {
	w := newWorld(t).needing("python3", "zsh", "fish", "java").withoutNamespaces()
	w.write(w.project+"/pools.py", `import ctypes, multiprocessing as m
from multiprocessing.shared_memory import SharedMemory
if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        with m.get_context(method).Pool(2) as pool:
            print(sum(pool.map(abs, [-1, -2])))
    made = SharedMemory(create=True, size=1)
    made.buf[0] = 4
    opened = SharedMemory(made.name)
    print(opened.buf[0], m.Array("i", [5])[0], ctypes.CDLL(None).tmpfile() != 0)
    made.unlink()
`)
	w.sh("python3 pools.py && ls -A $TMPDIR/../dev/shm").prints("3\n3\n3\n4 5 True").omits("leaked")
	w.sh(`zsh -fc 'cat <<<a; cat =(echo b)' && fish -c 'cat (echo c | psub)'`).prints("a\nb\nc")

	w.write(w.project+"/Temp.java", `class Temp { public static void main(String[] args) throws Exception {
		java.io.File.createTempFile("temp", null);
		System.out.println(new java.io.File(System.getProperty("user.home"), "own").createNewFile() + System.getProperty("mine"));
	} }`)
	odd := w.root + `/it's "x"`
	must(t, os.Mkdir(odd, 0o700))
	w.withEnv("TMPDIR="+odd).withFlags("--env", "JAVA_TOOL_OPTIONS=-Dmine=1").run("java", "Temp.java").prints("true1")
}
