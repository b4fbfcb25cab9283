package test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

// Like Python's http.server, this one reads no body after a GET, and so takes that for the next request.
func TestHostRulesHoldForAServerThatIgnoresABody(t *testing.T) {
	w := newWorld(t).withNames("api.test")
	var puts atomic.Int32
	ended := make(chan struct{}, 8)
	port := w.server(func(conn *net.TCPConn) {
		defer func() { ended <- struct{}{} }()
		for lines := textproto.NewReader(bufio.NewReader(conn)); ; {
			line, _ := lines.ReadLine()
			header, err := lines.ReadMIMEHeader()
			if err != nil {
				return
			}
			if strings.HasPrefix(line, "PUT") {
				puts.Add(1)
			}
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nserved")
			if header.Get("Connection") == "close" {
				_, _ = io.Copy(io.Discard, conn)
				return
			}
		}
	})
	send := func(conn net.Conn) {
		const body = "PUT /packages/a HTTP/1.1\r\nHost: api.test\r\n\r\n"
		fmt.Fprintf(conn, "GET /packages/a HTTP/1.1\r\nHost: api.test\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
		w.replied(firstLine(conn), "200 OK")
		conn.Close()
		<-ended
	}
	direct, err := net.Dial("tcp", "127.0.0.1:"+port)
	must(t, err)
	send(direct)
	if puts.Swap(0) != 1 {
		t.Fatal("without cordon, the server did not take the body for a request")
	}
	send(w.withTable("api.test:"+port, readPackages).bridge().connect("api.test:" + port))
	if puts.Load() != 0 {
		t.Error("the server saw a PUT")
	}
}

// A socket stays in the network that it was made in, and connect(2) can give it another peer.
func TestGuarantee16AStreamIsNoSocketOfTheHostsNetwork(t *testing.T) {
	w := newWorld(t)
	port := w.server(func(conn *net.TCPConn) { fmt.Fprintln(conn, "hello") })
	reading := func(socket *os.File, args ...string) result {
		defer socket.Close()
		cmd := w.command(append(args, "sh", "-c", "head -n 1; stat -Lc %F /dev/stdin")...)
		cmd.Stdin = socket
		return w.finish(cmd)
	}
	overTCP := func() *os.File {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		must(t, err)
		defer conn.Close()
		file, err := conn.(*net.TCPConn).File()
		must(t, err)
		return file
	}
	paired := func(kind int) *os.File {
		ends, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
		must(t, err)
		defer unix.Close(ends[1])
		_, err = unix.Write(ends[1], []byte("hello\n"))
		must(t, err)
		return os.NewFile(uintptr(ends[0]), "socket")
	}
	reading(overTCP(), cordon, "run").exits(125).says("descriptor 0 is a socket", "cat").omits("hello")
	reading(paired(unix.SOCK_DGRAM), cordon, "run").exits(125).says("descriptor 0 is a socket")
	reading(paired(unix.SOCK_STREAM), cordon, "run").prints("hello\nsocket")
	reading(overTCP(), cordon, "run", "--net", "host").prints("hello\nsocket")
	w.idle()
	reading(overTCP(), cordon, "exec").prints("hello\nfifo")
	reading(paired(unix.SOCK_STREAM), cordon, "exec").prints("hello\nsocket")
}

// The second finds the terminal raw, and ends last.
func TestExecsSideBySideLeaveTheTerminalAsItWas(t *testing.T) {
	w := newWorld(t)
	w.idle()
	w.script(w.project+"/wait", `touch $1.runs; until [ -e $1.end ]; do sleep 0.02; done`)
	w.script(w.project+"/both", `stty -g >before; exec 3<&0
		cordon exec ./wait a <&3 & a=$!
		while [ "$(stty -g)" = "$(cat before)" ]; do sleep 0.02; done
		cordon exec ./wait b <&3 &
		until [ -e b.runs ]; do sleep 0.02; done
		touch a.end; wait $a; touch b.end; wait
		stty -g | cmp - before; echo "differs=$?."`)
	term := w.onTerminal(w.command("./both"))
	term.expect("differs=")
	if got := term.expect("."); got != "0" {
		t.Error("the terminal's settings have changed")
	}
}

// Init cannot be started by a path that no longer leads to the running binary.
func TestGuarantee12ABinaryWithoutAPathIsNotReachedEither(t *testing.T) {
	w := newWorld(t)
	w.bare("mkdir ~/bin; cp " + cordon + " ~/bin/kept").succeeds()
	w.symlink("/proc/self/exe", w.project+"/link")
	const start = "ln ~/bin/kept ~/bin/gone; exec 9<~/bin/gone; rm ~/bin/gone; /proc/self/fd/9 run -q --read ~/bin "
	w.bare(start + "sh -c 'ls /proc/$$/fd; true'").prints("0\n1\n2")
	w.bare(start + "~/bin/kept version").shows("cordon ")
	w.bare(start + "./link version").exits(126)
}

func TestClaudesVariablesComeFromItsRecordsToo(t *testing.T) {
	a := newAPI(t, served)
	a.writeHome(map[string]string{
		".claude.json": `{"env": {"TEAM": "blue", "DB_PASSWORD": "` + secret + `", "ANTHROPIC_BASE_URL": "https://` + a.host + `",
			"ANTHROPIC_API_KEY": "older-` + token + `", "ANTHROPIC_CUSTOM_HEADERS": "X-Gate: gate-` + token + `"}}`,
		".claude/settings.json": `{"env": {"ANTHROPIC_API_KEY": "newer-` + token + `"}}`,
	})
	a.as("claude", `curl -sS -H "X-Api-Key: $ANTHROPIC_API_KEY" https://`+a.host+`; env | grep -v ^TOKEN=; grep -Rs '' ~/.claude`).
		shows("served").shows("blue").omits(token).omits(secret).says("env.DB_PASSWORD")
	a.saw("X-Api-Key: newer-" + token)
}

func TestAnEscapedSlashSurvivesAnUnescapedCharacter(t *testing.T) {
	a := newAPI(t, served)
	b := a.withSecret().bridge()
	for path, sent := range map[string]string{"/a%2Fb/{c}|d": "/a%2Fb/%7Bc%7D%7Cd", "/a%2fb/[c]!": "/a%2fb/[c]!", "/a%20b": "/a%20b"} {
		b.raw(a.host, "GET "+path+" HTTP/1.1\nHost: "+a.host)
		a.saw("GET " + sent + " HTTP")
	}
}

func TestGuarantee32NoExecOnATerminalThatCannotBeMarked(t *testing.T) {
	w := newWorld(t)
	w.idle()
	term := w.shell("sh", "-i")
	term.enter("cordon exec true")
	term.status(0)
	w.bare("cd ~/.local/state/cordon/v1/projects/*/ && rmdir relays-terminals && touch relays-terminals").succeeds()
	term.enter("cordon exec touch entered")
	term.expect("cannot note that")
	term.status(125)
	w.lacks(w.project + "/entered")
}

// No init is above this process, so the namespace alone decides.
func TestGuarantee32NoControlFromAnotherPIDNamespace(t *testing.T) {
	w := newWorld(t)
	w.idle()
	sockets, _ := filepath.Glob(w.home + "/.local/state/cordon/v1/projects/*/relays/*")
	must(t, os.Link(sockets[0], w.root+"/control"))
	for flags, answer := range map[uintptr]string{unix.CLONE_NEWUSER: `ok {"id"`, unix.CLONE_NEWUSER | unix.CLONE_NEWPID: "only the user"} {
		cmd := w.command(binDir+"/probe", "ask", w.root+"/control", "status")
		cmd.SysProcAttr.Cloneflags = flags
		w.finish(cmd).shows(answer)
	}
}
